# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Starts jobs over weft, under each MPI, and judges what they print.
# shellcheck shell=bash disable=SC2154 # $build, $root and $long are the caller's.

# Each MPI's name, and where it is installed; nowhere for one that is missing.
declare -A titles=([openmpi]="Debian's Open MPI" [openmpi5]="Open MPI 5" [mpich]="MPICH 5"
	[impi]="Intel MPI")
declare -A prefixes=([openmpi]=/usr [openmpi5]=${WEFT_TEST_OPENMPI5-} [mpich]=${WEFT_TEST_MPICH-}
	[impi]=${WEFT_TEST_MPICH:+${WEFT_TEST_IMPI-}})
# The options of weft run. With this one, a job's result says something about weft.
run_options=(--all-traffic)

# Only a job that hangs takes so long.
patience=400
! $long || patience=3600

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
# Looking for accelerators and displays takes seconds under emulation.
export HWLOC_PLUGINS_PATH=/nonexistent

# mpi_tool MPI NAME
mpi_tool() {
	local path=${prefixes[$1]}/bin/$2
	[[ -x $path.openmpi ]] && echo "$path.openmpi" || echo "$path"
}

# compile_programs MPI...: into $programs, which the rig's guests inherit.
compile_programs() {
	local mpi
	export programs=$scratch
	for mpi; do
		if [[ -z ${prefixes[$mpi]} ]]; then
			continue
		elif [[ $mpi == impi ]]; then
			# Its runtime package has no header and no wrapper, but MPICH's ABI.
			"$root/test/mpi/compile" gcc "$programs/$mpi" -Werror \
				-idirafter "${prefixes[mpich]}/include" -Wl,--no-as-needed \
				"${prefixes[impi]}/lib/libmpi.so.12" "-Wl,-rpath,${prefixes[impi]}/lib"
		else
			"$root/test/mpi/compile" "$(mpi_tool "$mpi" mpicc)" "$programs/$mpi" -Werror
		fi || exit
	done
}

# launch MPI RANKS [MPIRUN_OPTION...] PROGRAM [ARGUMENT...]
launch() {
	local options=() path=$PATH
	[[ $1 != openmpi* ]] || options=(--oversubscribe --bind-to none)
	[[ $1 != impi ]] || path=${prefixes[impi]}/bin:$PATH
	timeout --foreground -k 10 "$patience" env PATH="$path" "$build/weft" run "${run_options[@]}" -- \
		"$(mpi_tool "$1" mpirun)" "${options[@]}" -n "$2" "${@:3}" </dev/null
}

# carried_by LINKS OUTPUT: those links and no other, and each with one-sided traffic if any was due.
carried_by() {
	local count='[0-9]+' used
	[[ $2 != *one-sided:* ]] || count='[1-9][0-9]*'
	used=$(sed -En "s/^weft's (.*) link carried [1-9][0-9]* messages and $count one.*/\1/p" <<<"$2")
	[[ ${used//$'\n'/ } == "$1" && $(grep -c 'link carried' <<<"$2") == $(wc -w <<<"$1") ]] ||
		{ echo "expected traffic on: $1" && return 1; }
}

# checked LINKS MPI RANKS "PART..." [MPIRUN_OPTION...]: runs those parts of the checked program.
checked() {
	local parts part output status=0
	read -ra parts <<<"$4"
	output=$(launch "$2" "$3" "${@:5}" "$programs/$2" "${parts[@]}" 2>&1) || status=$?
	echo "$output"
	((status == 0)) || return "$status"
	for part in "${parts[@]}"; do
		grep -qx "$part: correct on $3 ranks" <<<"$output" || return
	done
	carried_by "$1" "$output"
}

# check_mpi MPI WHAT COMMAND...: tap_check, where that MPI is installed.
check_mpi() {
	if [[ -n ${prefixes[$1]} ]]; then
		tap_check "${titles[$1]}: $2" "${@:3}"
	else
		tap_skip "${titles[$1]}: $2" "it is not installed: contrib/check needs micromamba for it"
	fi
}

listening() {
	[[ -n $(ss -Hltn "sport = :$1") ]]
}

# pingpong ADDRESS [REMOTE_SHELL...]: libfabric's own test, from a client to a server at ADDRESS.
pingpong() {
	local command=(timeout --foreground "$patience" fi_pingpong -p weft -e rdm -c -I 4) port server
	# Below the ports that the kernel hands out.
	while port=$((20000 + RANDOM % 10000)) && listening "$port"; do :; done
	"${command[@]}" -B "$port" &
	server=$!
	if tap_wait "$patience" listening "$port" && "${@:2}" "${command[@]}" -P "$port" "$1"; then
		wait "$server"
	else
		kill "$server"
		return 1
	fi
}

# offered DOMAIN [REMOTE_SHELL...]: fi_info lists an RDM endpoint of weft in such a domain.
offered() {
	local output
	output=$("${@:2}" fi_info -p weft -t FI_EP_RDM) && echo "$output" &&
		grep -qx 'provider: weft' <<<"$output" && grep -qE "^ +domain: $1" <<<"$output"
}
