# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Starts the MPI jobs of contrib/compare. A contender is MPI-TRANSPORT.
# shellcheck shell=bash disable=SC2154 # The caller has $build, $link and the MPIs' prefixes.

# transport CONTENDER: sets $launch, to put before mpiexec.
transport() {
	launch=(env)
	case $1 in
	*-weft) launch=("$build/weft" run) && { [[ $link == host ]] || launch+=(--link "$link"); } ;;
	*-all) launch=("$build/weft" run --all-traffic) ;;
	openmpi-ucx) launch+=(OMPI_MCA_{pml,osc}"=ucx" OMPI_MCA_opal_common_ucx_{tls,devices}"=any") ;;
	mpich-ucx) launch+=(MPIR_CVAR_CH4_NETMOD=ucx) ;;
	esac
	case $1-$link in
	openmpi-default-tcp)
		launch+=(OMPI_MCA_{pml=ob1,"btl=tcp,self",btl_tcp_if_include=lo,osc=rdma})
		;;
	openmpi-default-verbs)
		launch+=(OMPI_MCA_{pml=cm,mtl=ofi,"btl=ofi,self",osc=rdma} "FI_PROVIDER=verbs,ofi_rxm")
		;;
	mpich-default-tcp) launch+=(MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo) ;;
	mpich-default-verbs) launch+=(MPIR_CVAR_CH4_NETMOD=ofi "FI_PROVIDER=verbs;ofi_rxm") ;;
	esac
	[[ $link == host ]] || launch+=(env MPIR_CVAR_NOLOCAL=1)
}

# job CONTENDER touched|threaded|crowded PROGRAM ARGUMENT...: two ranks on a CPU each, two on
# both CPUs, or eight on both.
job() {
	local launch ranks
	local -n prefix=${1%-*}
	transport "$1"
	case $1-$2 in
	openmpi-*-touched) ranks=(--use-hwthread-cpus --bind-to hwthread -n 2) ;;
	openmpi-*-threaded) ranks=(--oversubscribe --bind-to none -n 2) ;;
	openmpi-*) ranks=(--oversubscribe --bind-to none -n 8) ;;
	*-touched) ranks=(-bind-to hwthread -n 2) ;;
	*-threaded) ranks=(-n 2) ;;
	*) ranks=(-n 8) ;;
	esac
	MPIEXEC_TIMEOUT=120 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		"${launch[@]}" "$prefix/bin/mpiexec" "${ranks[@]}" "${@:3}"
}
