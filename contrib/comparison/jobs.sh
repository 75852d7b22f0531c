# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Starts the MPI jobs of contrib/compare. A contender is MPI-TRANSPORT.
# shellcheck shell=bash disable=SC2154 # The caller has $build, $output, $only and the MPIs' prefixes.

# transport CONTENDER LINK: sets $launch, to put before mpiexec. The link is host, tcp or verbs.
transport() {
	launch=(env)
	case $1 in
	*-weft) launch=("$build/weft" run) && { [[ $2 == host ]] || launch+=(--link "$2"); } ;;
	*-all) launch=("$build/weft" run --all-traffic) ;;
	openmpi-ucx) launch+=(OMPI_MCA_{pml,osc}"=ucx" OMPI_MCA_opal_common_ucx_{tls,devices}"=any") ;;
	mpich-ucx) launch+=(MPIR_CVAR_CH4_NETMOD=ucx) ;;
	esac
	case $1-$2 in
	*-host | *-weft-*) ;;
	*-ucx-tcp) launch+=("UCX_TLS=tcp,self" UCX_NET_DEVICES=lo) ;;
	*-ucx-verbs) launch+=("UCX_TLS=rc_v,ud_v,self") ;;
	openmpi-*-tcp) launch+=(OMPI_MCA_pml=ob1 "OMPI_MCA_btl=tcp,self" OMPI_MCA_btl_tcp_if_include=lo) ;;
	mpich-*-tcp) launch+=(MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo) ;;
	openmpi-*-verbs) launch+=(OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi OMPI_MCA_btl=self "FI_PROVIDER=verbs,ofi_rxm") ;;
	mpich-*-verbs) launch+=(MPIR_CVAR_CH4_NETMOD=ofi "FI_PROVIDER=verbs;ofi_rxm") ;;
	esac
	[[ $2 == host ]] || launch+=(env MPIR_CVAR_NOLOCAL=1)
}

# job CONTENDER LINK touched|threaded|crowded PROGRAM ARGUMENT...: two ranks on a CPU each, two on
# both CPUs, or eight on both.
job() {
	local launch ranks
	local -n prefix=${1%-*}
	transport "$1" "$2"
	case $1-$3 in
	openmpi-*-touched) ranks=(--use-hwthread-cpus --bind-to hwthread -n 2) ;;
	openmpi-*-threaded) ranks=(--oversubscribe --bind-to none -n 2) ;;
	openmpi-*) ranks=(--oversubscribe --bind-to none -n 8) ;;
	*-touched) ranks=(-bind-to hwthread -n 2) ;;
	*-threaded) ranks=(-n 2) ;;
	*) ranks=(-n 8) ;;
	esac
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		"${launch[@]}" "$prefix/bin/mpiexec" "${ranks[@]}" "${@:4}"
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

# works LINK MILLISECONDS CONTENDER KIND NAME...
works() {
	local names
	! chosen "${@:5}" || job "$3" "$1" "$4" "$output/works-${3%-*}" "$2" "${names[@]}"
}
