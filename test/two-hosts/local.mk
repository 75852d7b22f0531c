check_PROGRAMS += test/two-hosts/accesses
test_two_hosts_accesses_SOURCES = test/two-hosts/accesses.c
test_two_hosts_accesses_LDADD = $(FABRIC_LIBS)
