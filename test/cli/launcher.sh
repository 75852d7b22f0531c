# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# weft run: the environment that it gives a program. The MPI tests run real jobs under it.
# shellcheck shell=bash disable=SC2154,SC2016

unset FI_WEFT_AUTH_KEY FI_WEFT_SECRET

attempt env -u FI_PROVIDER_PATH FI_PROVIDER=tcp OMPI_MCA_pml=ucx FI_WEFT_AUTH_KEY=sesame \
	"$weft" run --link Verbs env
echo "$out" >environment
for expected in FI_PROVIDER=weft OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi MPIR_CVAR_CH4_NETMOD=ofi \
	I_MPI_OFI_PROVIDER=weft FI_WEFT_LINKS=verbs "FI_PROVIDER_PATH=$(realpath "$build")/.libs"; do
	tap_check "a program gets ${expected%%=*}" grep -qxF "$expected" environment
done
tap_match "Open MPI is told to forward the settings" '^OMPI_MCA_mca_base_env_list.*FI_WEFT_AUTH_KEY' "$out"
tap_equal "and the secret is not copied" 1 "$(grep -c sesame <<<"$out")"

tap_equal "--link takes tcp too" tcp "$("$weft" run --link TCP sh -c 'echo "$FI_WEFT_LINKS"')"

# division [OPTION...]: what decides whether an MPI uses its own shared memory.
division() {
	env -u MPIR_CVAR_NOLOCAL -u I_MPI_FABRICS "$weft" run "$@" sh -c \
		'echo "${MPIR_CVAR_NOLOCAL-unset} ${I_MPI_FABRICS-unset} $OMPI_MCA_osc_rdma_priority"'
}
tap_equal "an MPI keeps its own shared memory" "unset unset 99" "$(division)"
for option in --all-traffic --link=shm --trace=traced; do
	tap_equal "but not under ${option%=*}" "1 ofi 101" "$(division "$option")"
done
tap_equal "nor under FI_WEFT_TRACE" "1 ofi 101" "$(FI_WEFT_TRACE=traced division)"
tap_equal "unless that says no" "unset unset 99" "$(FI_WEFT_TRACE=No division)"
# shellcheck disable=SC2016
tap_equal "MPICH's flushes poll seldom, unless the user says otherwise" "1 0" \
	"$(for choice in '' 0; do
		MPIR_CVAR_CH4_RMA_ENABLE_DYNAMIC_AM_PROGRESS=$choice "$weft" run \
			printenv MPIR_CVAR_CH4_RMA_ENABLE_DYNAMIC_AM_PROGRESS
	done | paste -sd ' ')"

tap_equal "another provider path, and a choice for MPICH, are kept" \
	"/elsewhere:$(realpath "$build")/.libs 0" \
	"$(FI_PROVIDER_PATH=/elsewhere MPIR_CVAR_NOLOCAL=0 "$weft" run --all-traffic sh -c \
		'echo "$FI_PROVIDER_PATH $MPIR_CVAR_NOLOCAL"')"
tap_equal "running twice changes nothing more" "$("$weft" run env | grep -v ^_= | sort)" \
	"$("$weft" run "$weft" run env | grep -v ^_= | sort)"
tap_equal "the program's own options and words are its own" '[--help][a b][]' \
	"$("$weft" run printf '[%s]' --help 'a b' '')"

awkward="it's \$(a) \"b\"; c"
tap_equal "--print survives a shell" "$(pwd -P)/$awkward" \
	"$(eval "$("$weft" run --print --trace "$awkward" -- touch ran)" && echo "$FI_WEFT_TRACE")"
tap_check "and neither runs nor makes anything" test ! -e ran -a ! -e "$awkward"
tap_check "--trace makes its directory, and names it from the root" \
	"$weft" run --trace deep/er -- sh -c 'cd / && test -d "$FI_WEFT_TRACE"'

attempt "$weft" run sh -c 'exit 42'
tap_equal "the status is the program's" 42 "$status"
: >plain
refused "a file is no trace directory" 1 'cannot write a trace.*Not a directory' \
	"$weft" run --trace plain true
refused "a missing program gives 127" 127 "cannot run './absent'" "$weft" run ./absent
refused "a file that is no program gives 126" 126 'Permission denied' "$weft" run ./plain
refused "no program is a mistake" 2 'name a command' "$weft" run

# secret_in DIRECTORY: what a program gets, with that as the place of the user's configuration.
secret_in() {
	XDG_CONFIG_HOME=$PWD/$1 "$weft" run sh -c 'echo "${FI_WEFT_SECRET-none}"'
}
raced=$(for _ in 1 2 3 4 5 6; do secret_in "$awkward" & done | sort -u)
file=$PWD/$awkward/weft/secret
tap_match "a secret is made on first use" '^[0-9a-f]{64}$' "$raced"
tap_equal "once, by runs that race" "$(cat "$file") secret" "$raced $(ls "${file%/*}")"
tap_equal "and for the user alone" "700 600" "$(stat -c %a "${file%/*}" "$file" | xargs)"
tap_check "another home has another" test "$(secret_in other)" != "$raced"
tap_match "Open MPI is told to forward it" '^OMPI_MCA_mca_base_env_list.*FI_WEFT_SECRET' \
	"$("$weft" run env)"
printed=$(XDG_CONFIG_HOME=$PWD/$awkward "$weft" run --print)
tap_equal "--print hands it over without showing it" "0 $raced" \
	"$(grep -c "$raced" <<<"$printed") $(eval "$printed" && echo "$FI_WEFT_SECRET")"
tap_equal "a key, or a secret that is set, comes first" "none mine" \
	"$(FI_WEFT_AUTH_KEY=sesame secret_in other) $(FI_WEFT_SECRET=mine secret_in other)"
attempt env XDG_CONFIG_HOME="$PWD/plain" "$weft" run sh -c 'echo "${FI_WEFT_SECRET-none}"'
tap_equal "without a place for it, the program still runs" "0 none" "$status $out"
tap_match "and the user is told" 'cannot make the secret' "$err"
chmod g+r other/weft/secret
refused "a secret that others can read is refused" 1 'chmod 600' \
	env XDG_CONFIG_HOME="$PWD/other" "$weft" run true
chmod 600 other/weft/secret && echo >other/weft/secret
refused "and so is an empty one" 1 'must begin with a line' \
	env XDG_CONFIG_HOME="$PWD/other" "$weft" run true
