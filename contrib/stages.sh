# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# The stages of contrib/check: one for each test/NAME/run, and those of the Criterion programs.
# shellcheck shell=bash disable=SC2154 # $root, $top, $long and $cache are the caller's.

# The slowest first, so that the last ones end together.
list_stages() {
	local script
	{
		printf '%s\n' api-verbs tsan rails two-hosts asan-verbs asan trace mpi-verbs tidy scale \
			api api-tcp libfabric2 unit
		for script in "$root"/test/*/run; do
			basename "${script%/run}"
		done
	} | awk '!seen[$0]++'
}

# conda_prefix NAME PACKAGE...
conda_prefix() {
	command -v micromamba >/dev/null &&
		cached "$1" micromamba create -q -y --override-channels -c conda-forge "${@:2}" -p
}

# Tests skip, and say so, what needs a library that is not found.
find_other_libraries() {
	: "${WEFT_TEST_MPICH:=$(conda_prefix mpich5 'mpich=5.0.*=h*' 'libfabric=2.6')}"
	: "${WEFT_TEST_OPENMPI5:=$(conda_prefix openmpi5 'openmpi=5.0.*=h*' 'libfabric=2.6')}"
	: "${WEFT_TEST_IMPI:=$(conda_prefix impi 'impi_rt=2021.17')}"
	export WEFT_TEST_MPICH WEFT_TEST_OPENMPI5 WEFT_TEST_IMPI
}

# use_build NAME: sets $build to that variant, which the first stage to ask for it makes.
use_build() {
	local arguments=(--enable-werror) log=$top/logs/build-$1
	case $1 in
	asan)
		arguments+=(--enable-assertions
			"CFLAGS=-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all")
		;;
	# gcc's ThreadSanitizer rejects fences.
	tsan) arguments+=(--enable-assertions CC=clang "CFLAGS=-O1 -g1 -fsanitize=thread") ;;
	esac
	build=$top/$1
	export FI_PROVIDER_PATH=$build/.libs
	(
		flock 9
		[[ -e $log ]] || { "$root/contrib/build" "$build" check-programs "${arguments[@]}" \
			>"$log" 2>&1 && : >"$log.good"; }
	) 9>"$log.lock"
	[[ ! -e $log.good ]] || return 0
	echo "not ok the $1 variant builds"
	tail -n 30 "$log" | sed 's/^/# /'
	exit 1
}

run_unit() {
	local program status=0
	for program in $(make -s -C "$build" print-check-programs); do
		[[ $program != test/unit/* ]] || "$root/test/criterion" "$build/$program" || status=1
	done
	return "$status"
}

# With assertions, and with the pools poisoned. The sim stage runs more schedules without.
run_sim() {
	local what="5000 schedules of the simulation break no assertion"
	"$build/test/sim/sim" 1000000000 5000 && echo "ok $what" && return
	echo "not ok $what"
	return 1
}

# run_api [COMMAND...]: test/api, under that command.
run_api() {
	"$@" "$root/test/criterion" "$build/test/api/api"
}

run_stage() {
	local verbs=("$root/test/on-verbs" --timeout 4h --)
	export UBSAN_OPTIONS=print_stacktrace=1 TSAN_OPTIONS="halt_on_error=1 ${TSAN_OPTIONS-}"
	# gcc 12's leak checker crashes when it guesses the bounds of a loaded library's thread data.
	export ASAN_OPTIONS="intercept_tls_get_addr=0 ${ASAN_OPTIONS-}"
	cd "$root" || exit
	case $1 in
	unit) use_build plain && run_unit ;;
	api) use_build plain && run_api ;;
	api-tcp) use_build plain && run_api env WEFT_TEST_LINK=tcp ;;
	api-verbs) use_build plain && run_api "${verbs[@]}" ;;
	asan-verbs)
		local suites='*'
		if [[ -z $long ]]; then
			suites='@(link|closing|remote_fault|restart|multi_receive)/*'
			echo "ok the other suites # SKIP too slow under emulation and ASan: use --long"
		fi
		use_build asan && env -u WEFT_TEST_LONG \
			"${verbs[@]}" "$root/test/criterion" "$build/test/api/api" --filter "$suites"
		;;
	asan | tsan)
		use_build "$1"
		run_unit
		local status=$?
		[[ $1 != asan ]] || run_sim || status=1
		WEFT_TEST_LINK=tcp "$root/test/criterion" "$build/test/api/api" \
			--filter '@(tcp|killed_peer|crossing|connections|threads)/*' || status=1
		run_api && return "$status"
		;;
	libfabric2)
		if [[ -z $WEFT_TEST_MPICH ]]; then
			echo "ok test/api in libfabric 2.6 # SKIP micromamba is missing, or failed"
			return
		fi
		use_build plain && run_api env LD_LIBRARY_PATH="$WEFT_TEST_MPICH/lib"
		;;
	*) use_build plain && "$root/test/$1/run" "$build" ${long:+"$long"} ;;
	esac
}
