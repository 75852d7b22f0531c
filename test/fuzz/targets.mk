# Read after the build's own Makefile.
# The fuzzers need clang, whatever the build's compiler is. Only the code that hears peers is
# instrumented, and the rest comes from the build's own libraries.
fuzz_harness = test/fuzz/puppet.c test/fuzz/script.c test/fuzz/subject.c test/fuzz/tasks.c

FUZZ_CFLAGS = -O0 -gline-tables-only
fuzz_compile = clang $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) -UNDEBUG -std=gnu11 -pthread \
	$(FUZZ_CFLAGS) -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
fuzz_objects = $(patsubst %.c,%.fuzz.o,$(filter %.c,$(libproto_la_SOURCES)) $(fuzz_harness) \
	$(filter prov/link/shm/%.c prov/link/tcp/%.c prov/link/lobby.c,$(liblink_la_SOURCES)) prov/base/iov.c prov/core/region.c)
fuzz_libraries = libcore.la liblink.la libmemory.la libtrace.la libbase.la

%.fuzz.o: %.c $(wildcard $(srcdir)/prov/*/*.h $(srcdir)/prov/*/*/*.h $(srcdir)/prov/*/*/*/*.h $(srcdir)/test/fuzz/*.h)
	@$(MKDIR_P) $(@D)
	$(fuzz_compile) -c $< -o $@

test/fuzz/frames test/fuzz/handshake test/fuzz/ring test/fuzz/stream: %: %.fuzz.o $(fuzz_objects) $(fuzz_libraries)
	$(fuzz_compile) -fsanitize=fuzzer $< $(fuzz_objects) $(fuzz_libraries:%.la=.libs/%.a) \
		$(VERBS_LIBS) $(NETTLE_LIBS) $(FABRIC_LIBS) -o $@

reader_objects = $(patsubst %.c,%.fuzz.o,$(filter %.c,$(libreader_la_SOURCES)) \
	tools/weft/json.c tools/weft/output.c test/fuzz/trace.c)

test/fuzz/trace: $(reader_objects) libtrace.la libbase.la
	$(fuzz_compile) -fsanitize=fuzzer $(reader_objects) .libs/libtrace.a .libs/libbase.a -lm -o $@
