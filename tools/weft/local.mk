# The weft command. Each subcommand adds its files below, and its name to COMMANDS in command.h.
bin_PROGRAMS += weft
weft_CPPFLAGS = $(AM_CPPFLAGS) -DCOMMAND_DIRECTORY='"$(bindir)"' \
	-DPROVIDER_DIRECTORY='"$(libdir)/libfabric"'
weft_LDADD = libreader.la libmemory.la libtrace.la libbase.la $(FABRIC_LIBS) -lm
weft_SOURCES = \
	tools/weft/command.h \
	tools/weft/complete.c \
	tools/weft/help.c tools/weft/help.h \
	tools/weft/json.c tools/weft/json.h \
	tools/weft/launch.c tools/weft/launch.h \
	tools/weft/locate.c tools/weft/locate.h \
	tools/weft/main.c \
	tools/weft/option.c tools/weft/option.h \
	tools/weft/output.c tools/weft/output.h \
	tools/weft/run.c \
	tools/weft/secret.c tools/weft/secret.h \
	tools/weft/suggestion.c tools/weft/suggestion.h \
	tools/weft/top.c \
	tools/weft/top/json.c \
	tools/weft/top/names.c tools/weft/top/names.h \
	tools/weft/top/sample.c tools/weft/top/sample.h \
	tools/weft/top/tables.c tools/weft/top/views.h \
	tools/weft/trace.c
include tools/weft/bench/local.mk
weft_SOURCES += \
	tools/weft/doctor.c \
	tools/weft/doctor/checks.h \
	tools/weft/doctor/devices.c \
	tools/weft/doctor/conversation.c tools/weft/doctor/conversation.h \
	tools/weft/doctor/environment.c \
	tools/weft/doctor/finding.c tools/weft/doctor/finding.h \
	tools/weft/doctor/meeting.c tools/weft/doctor/meeting.h \
	tools/weft/doctor/messages.c \
	tools/weft/doctor/paths.c \
	tools/weft/doctor/provider.c \
	tools/weft/doctor/system.c \
	tools/weft/doctor/errand.c tools/weft/doctor/errand.h
weft_SOURCES += \
	tools/weft/qualify.c \
	tools/weft/qualify/checks.c tools/weft/qualify/checks.h
weft_SOURCES += \
	tools/weft/stat.c \
	tools/weft/stat/catalogue.c tools/weft/stat/catalogue.h \
	tools/weft/stat/cpus.c tools/weft/stat/cpus.h \
	tools/weft/stat/meter.c tools/weft/stat/meter.h \
	tools/weft/stat/plan.c tools/weft/stat/plan.h \
	tools/weft/stat/pmu_sampler.c tools/weft/stat/pmu_sampler.h \
	tools/weft/stat/pmu_timeline.c tools/weft/stat/pmu_timeline.h \
	tools/weft/stat/report.c tools/weft/stat/report.h \
	tools/weft/stat/report_json.c \
	tools/weft/stat/report_text.c \
	tools/weft/stat/survey.c tools/weft/stat/survey.h \
	tools/weft/stat/threads.c tools/weft/stat/threads.h
include tools/weft/trace/local.mk

dist_man_MANS += man/weft.1
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = contrib/completion/weft
