# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# The kinds of work that contrib/compare times on every link, natively or in a guest.
# shellcheck shell=bash disable=SC2154 # The caller has $build, $output, $only and the MPIs' prefixes.

# use_link host|tcp|verbs: for all that this shell times from now on. Emulation needs longer trials.
use_link() {
	link=$1 stretch=1
	case $1 in
	tcp) export FI_WEFT_LINKS=tcp PEER_ADDRESS=127.0.0.1 UCX_TLS=tcp,self UCX_NET_DEVICES=lo ;;
	verbs)
		export FI_WEFT_LINKS=verbs PEER_ADDRESS=$WEFT_RIG_ADDRESS UCX_TLS=rc_v,ud_v,self
		# rxm sizes its completion queue by the universe, and the default is too much for Soft-RoCE.
		export FI_UNIVERSE_SIZE=16
		# Looking for accelerators and displays takes seconds under emulation.
		export HWLOC_PLUGINS_PATH=/nonexistent
		stretch=10
		;;
	esac
}

# chosen NAME...: sets $names to those that --only leaves, and fails if there are none.
chosen() {
	local name
	names=()
	for name; do
		[[ -n $only && ,$only, != *,$name,* ]] || names+=("$name")
	done
	((${#names[@]}))
}

provider_of() {
	[[ $1 == rxm ]] && echo 'verbs;ofi_rxm' || echo "${1%-scalable}"
}

# bench CONTENDER OPTION...: weft, too, runs inside libfabric 2.6.
bench() {
	local provider
	provider=$(provider_of "$1")
	FI_PROVIDER=${provider/;/,} LD_LIBRARY_PATH=$mpich/lib "$build/weft" bench --json \
		--provider "$provider" ${PEER_ADDRESS:+--address "$PEER_ADDRESS"} "${@:2}"
}

# fabric_works CONTENDER BUFFERS. One-sided work never touches its buffers.
fabric_works() {
	local -A lengths=([latency]='8,64,100,2K,3000,4097,20000,200000,3000000' [fetch-add]=8
		[bandwidth]='8,3000,20000,200000,1M' [write]='8,3000,1000000' [read]='8,3000,1000000')
	local names test buffers options time=$((10 * stretch))ms
	! chosen latency bandwidth write read fetch-add || for test in "${names[@]}"; do
		[[ $test == latency || $test == bandwidth ]] && buffers=$2 || buffers=reused
		if [[ $1 == ucx ]]; then
			"$output/ucx" "$buffers" "$time" "$test" "${lengths[$test]}"
		else
			options=(--sizes "${lengths[$test]}" --buffers "$buffers" --regions basic --time "$time")
			# With atomics, rxm cannot register one buffer twice.
			[[ $test != fetch-add ]] || options+=(--descriptors never)
			bench "$1" --tests "$test" "${options[@]}" | sed 's/"regions":"basic"/"regions":null/'
		fi || return
	done
	! chosen threads-{1,2,8} || for test in "${names[@]}"; do
		if [[ $1 == ucx ]]; then
			"$output/ucx" "$2" 80ms "$test" 8
		else
			FI_PROVIDER=$(provider_of "$1") "$output/fabric" "$2" 80ms "$test" 8
		fi || return
	done
}

# On Soft-RoCE, Open MPI hangs in this on rxm, and crashes in either kind of window on UCX.
declare -A beyond=([openmpi-default-verbs]=fetch-and-op-created [openmpi-ucx-verbs]='*ated')

# mpi_works CONTENDER touched|threaded|crowded
mpi_works() {
	local -A milliseconds=([touched]=5 [threaded]=20 [crowded]=40)
	local names name able=()
	case $2 in
	touched)
		chosen start-up ping-pong stream exchange strided barrier allreduce broadcast all-to-all \
			{put,get,fetch-and-op,busy-gets}-{allocated,created}
		;;
	threaded) chosen threads-{1,2,8} ;;
	crowded) chosen start-up barrier all-to-all ;;
	esac || return 0
	for name in "${names[@]}"; do
		# shellcheck disable=SC2053 # A pattern.
		[[ $name == ${beyond[$1-$link]-} ]] || able+=("$name")
	done
	((${#able[@]})) || return 0
	job "$1" "$2" "$output/works-${1%-*}" $((milliseconds[$2] * stretch)) "${able[@]}"
}

# interleave_mpis MPICH_TRANSPORT...
interleave_mpis() {
	local kind
	for kind in touched threaded crowded; do
		interleave mpi_works "$kind" openmpi-{weft,default,ucx}
		interleave mpi_works "$kind" "${@/#/mpich-}"
	done
}
