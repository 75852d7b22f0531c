# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# weft doctor, on a sound host and on ones that are made faulty. Devices are a mock of sysfs.
# shellcheck shell=bash disable=SC2154,SC2016

mkdir empty
export SYSFS_PATH=$scratch/empty
doctor=("$weft" doctor --json --timeout $((patience / 2)))

# finds WHAT LEVEL PATTERN: the latest run has such a finding, in its text and remedy.
finds() {
	holds "$1" "$out" 'any(.findings[]; .level == $level and ("\(.text) -> \(.remedy)" | test($pattern)))' \
		--arg level "$2" --arg pattern "$3"
}

attempt env FI_PROVIDER=weft "${doctor[@]}"
holds "a sound host has no problem" "$out" '.problems == 0 and $status == 0' --argjson status "$status"
finds "the provider and its version are shown" ok '^weft [0-9.]+, from .*libweft-fi.so'
finds "libfabric's version is shown" ok '^version [0-9.]+, from .*libfabric'
finds "messages pass through shared memory" ok 'intact over shm'
finds "the lack of a device is a note" note 'no RDMA device'
holds "every check reports" "$out" '[.findings[].topic] | unique == (["libfabric", "provider", "settings",
	"devices", "memlock", "descriptors", "single-copy", "userfaultfd", "counters", "messages"] | sort)'

attempt env FI_PROVIDER_PATH="$scratch/empty" FI_PROVIDER='^weft' "${doctor[@]}"
finds "a provider that libfabric misses is found, with the remedy" warning 'FI_PROVIDER_PATH=.*\.libs'
finds "a filter that leaves weft out is a problem" problem 'leaves weft out'
mkdir broken
echo 'no library' >broken/libweft-fi.so
attempt env FI_PROVIDER_PATH="$scratch/broken" "${doctor[@]}"
finds "a provider that cannot be loaded is a problem, with the loader's reason" problem 'cannot load.*too short'

attempt env FI_WEFT_TIMOUT=5 FI_WETF_LINKS=shm WEFT_TRACE=x fi_weft_linger=1 FI_WEFT_ZEBRA=1 \
	FI_WEFT_AUTHKEY=sesame FI_WEFT_AUTH_KEY=sesame FI_WEFT_SECRET=sesame FI_WEFT_PIN_CACHE=1,5G FI_WEFT_PMU=cyclse \
	FI_WEFT_TRACE=/dev/null/x FI_WEFT_SINGLE_COPY=' Off' FI_WEFT_TRACE_SIZE='64 MiB' \
	FI_WEFT_LINGER= FI_TCP_IFACE=lo WEFT_TEST_LINK=shm "${doctor[@]}"
finds "a misspelt setting gets its right name" problem 'FI_WEFT_TIMOUT .* to FI_WEFT_TIMEOUT$'
finds "so does a misspelt prefix" problem 'FI_WETF_LINKS .* to FI_WEFT_LINKS$'
finds "and a missing one" problem '^WEFT_TRACE .* to FI_WEFT_TRACE$'
finds "and the wrong case" problem 'fi_weft_linger .* to FI_WEFT_LINGER$'
finds "an unknown setting gets no guess" problem 'FI_WEFT_ZEBRA .* unset it'
finds "a bad value gets its syntax" problem 'PIN_CACHE=1,5G .* a size such as'
finds "an unknown event is a problem" problem "FI_WEFT_PMU: unknown event 'cyclse'"
finds "so is a trace that cannot be written" problem 'FI_WEFT_TRACE: .*Not a directory'
finds "a value as people type it is fine" ok 'TRACE_SIZE=64 MiB'
finds "a setting that slows weft is noted" note 'unset FI_WEFT_SINGLE_COPY'
holds "nothing else is a problem, each has a remedy, and the status is 1" "$out" '
	.problems == 9 and $status == 1 and all(.findings[]; (.level == "ok") == (.remedy == null))' \
	--argjson status "$status"
tap_equal "no secret is shown" 0 "$(grep -c sesame <<<"$out$err")"

attempt env FI_WEFT_LINKS=verbs FI_WEFT_TIMEOUT=$'\e[2J' "$weft" doctor
tap_match "a forced link without a device is a problem" '^problem +messages .*only verbs' "$out"
tap_match "a value stays text" 'TIMEOUT=\\x1b\[2J' "$out"

# port DEVICE STATE LAYER INTERFACE
port() {
	local device=mock/class/infiniband/$1
	mkdir -p "$device/ports/1/gid_attrs/ndevs" "$device/device/net/$4"
	echo "$2" >"$device/ports/1/state"
	echo "$3" >"$device/ports/1/link_layer"
	echo "$4" >"$device/ports/1/gid_attrs/ndevs/0"
	echo 0 >"$device/device/net/$4/dev_port"
}
port down '2: INIT' InfiniBand lo
port bare '4: ACTIVE' Ethernet weft-absent
port roce '4: ACTIVE' Ethernet lo
port ib '4: ACTIVE' InfiniBand lo
port plain '4: ACTIVE' InfiniBand lo
rm -r mock/class/infiniband/plain/device
port unwanted '4: ACTIVE' Ethernet lo
echo 28.39.1002 >mock/class/infiniband/roce/fw_ver
ordinary "$weft"
cp "$build/.libs/libweft-fi.so" .
chmod -R a+rX .
attempt env SYSFS_PATH="$scratch/mock" FI_PROVIDER_PATH="$scratch" FI_WEFT_DEVICES='^Unw*' \
	FI_WEFT_TRAFFIC_CLASS=256 \
	prlimit --memlock=65536 --nofile=200 "${ordinary[@]}" "${doctor[@]:1}"
finds "a port that is down is shown" warning 'down port 1 is not active: its state is INIT.*subnet manager'
finds "so is one without an address" warning 'bare port 1 .* no IP address'
finds "InfiniBand without IPoIB gets the commands" warning 'plain port 1 .*modprobe ib_ipoib.*ip link set'
finds "a port that the setting leaves out is noted" note 'unwanted port 1 is left out'
finds "a traffic class must fit a byte" problem 'TRAFFIC_CLASS=256 is not a number'
finds "the lack of a key is shown" warning 'open to anyone'
finds "the firmware is shown" ok 'roce port 1 .* firmware 28.39.1002'
finds "a RoCE port's address is found" ok 'roce port 1 .* address 127.0.0.1'
finds "and an InfiniBand port's" ok 'ib port 1 .* address 127.0.0.1'
finds "a port that passes no messages is a problem" problem '^roce port 1: .*ibverbs-providers'
finds "a low memlock limit is shown" warning 'only 64 KiB may be locked.*limits.conf'
finds "and a low descriptor limit" warning 'only 200 may be open.*ulimit -n'
contained=(prlimit --memlock=65536 unshare --user --map-root-user)
if "${contained[@]}" true 2>/dev/null; then
	attempt "${contained[@]}" "${doctor[@]}"
	finds "the root of a container is bound by memlock too" ok '^64 KiB may be locked'
else
	tap_skip "the root of a container is bound by memlock too" "user namespaces are refused"
fi

# pair [VARIABLE=VALUE...]: runs a listener, and a second doctor with those variables.
pair() {
	: >listening
	timeout "$patience" "${doctor[@]}" --listen --address 127.0.0.1 --port 0 >listener 2>>listening &
	local listener=$!
	tap_wait "$patience" grep -qE 'listening on 127.0.0.1:[0-9]+$' listening
	attempt env "$@" "${doctor[@]}" --port "$(sed -n 's/.*listening on .*://p' listening)" 127.0.0.1
	wait "$listener"
	status="$status $?"
}
pair
tap_equal "a pair of doctors succeeds" "0 0" "$status"
finds "the one that connects has passed messages" ok 'the other side: .* intact over shm'
finds "TCP is tested by itself" ok '^TCP to 127.0.0.1: .* intact over tcp'
out=$(<listener)
finds "and so has the listener" ok 'the other side: .* intact'
pair FI_WEFT_AUTH_KEY=other
tap_equal "with different keys, both fail" "1 1" "$status"
finds "and the remedy names the key" problem '^the other side: .*FI_WEFT_AUTH_KEY'
finds "also for a single path" problem '^TCP to .* -> give both sides the same FI_WEFT_AUTH_KEY$'
tap_equal "without a device, there is no advice on RoCE's port" 0 "$(grep -c 'UDP port' <<<"$out")"
pair FI_WEFT_LINKS=shm
finds "a path that one side forbids is a note" note '^TCP to .* not tested: this host'
pair SYSFS_PATH="$scratch/mock" FI_WEFT_DEVICES=roce
finds "so is a rail without a partner" note '^roce port 1 .* no partner on the other host'
refused "a host and --listen are a mistake" 2 'one host, or --listen' "$weft" doctor --listen 127.0.0.1

attempt "$weft" qualify --json --timeout $((5 * patience))
finds "weft qualify fails without a port" problem 'this host has no RDMA port'
tap_equal "and says so in its status" 1 "$status"
tap_match "its report names the kernel" "^ok +versions .*$(uname -m)" "$(cat weft-qualify-*.txt)"
refused "a report that cannot be written stops it" 1 'cannot write the report' "$weft" qualify -o absent/x
