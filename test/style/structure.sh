# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# The rules of the provider's structure. Each function prints what breaks one, in a tree or a build.
# shellcheck shell=bash

# The lowest first. Layers on one level are neighbours, and don't use each other.
layers='base trace memory link core proto/state proto/lane proto/message,proto/rma
	proto/progress proto/connect proto api'

# against_the_layers: of lines "USER USED", which are paths below prov, those that go up or across.
against_the_layers() {
	awk -v layers="$layers" '
		function layer_of(path) {
			while (!(path in level) && sub(/\/[^\/]*$/, "", path))
				;
			return path
		}
		BEGIN {
			for (n = split(layers, row); n; n--)
				for (i = split(row[n], name, ","); i; i--)
					level[name[i]] = n
		}
		{ user = layer_of($1); used = layer_of($2) }
		!(user in level) || !(used in level) || (user != used && level[used] >= level[user])'
}

# upward_includes PROV. proto/proto.h holds the types that all of the protocol shares with api.
upward_includes() {
	(cd "$1" && grep -rE --include='*.[ch]' '^#include "' .) |
		sed -E 's,^\./([^:]*):#include "([^"]*)".*,\1 \2,' |
		grep -vE '^proto/.* proto/proto\.h$' | against_the_layers
}

# uses OBJECT...: a line "USER USED" for each object that needs a symbol of another.
uses() {
	nm -A -g "$@" | awk '
		{ sub(/:[0-9a-f]*$/, "", $1) }
		$2 == "U" { needs[$1 " " $3] }
		$2 != "U" { home[$3] = $1 }
		END {
			for (need in needs)
				if (split(need, part) && part[2] in home)
					print part[1], home[part[2]]
		}' | sort -u
}

# upward_calls OBJECT..., whose paths are below prov.
upward_calls() {
	uses "$@" | against_the_layers
}

# circles OBJECT...
circles() {
	{ uses "$@" | tsort >/dev/null; } 2>&1 || :
}

# code_lines FILE...: as "FILE:LINE", without comments and strings.
code_lines() {
	local file
	for file; do
		gcc -fpreprocessed -dD -E -P -w "$file" | sed -E "s/\"[^\"]*\"//g; s,^,$file:,"
	done
}

# named_links PROV. The path of a small message inlines the shared-memory link.
named_links() (
	cd "$1" || exit
	# shellcheck disable=SC2046 # No source has a space in its name.
	code_lines $(find proto core -name '*.[ch]' ! -path proto/post.h ! -path proto/progress/poll.c) |
		grep -E ':.*\b((shm|verbs|tcp)_[a-z]|LINK_(SHM|VERBS|TCP)\b|(ibv|rdma_cm)_)'
	grep -rE '#include "link/.*/' proto core api
	:
)

# foreign_writes PROV: assignments to a part of a peer outside the folder that has that part.
foreign_writes() (
	local part
	cd "$1/proto" || exit
	for part in tx:state rx:message rma:rma session:connect lanes:lane; do
		# shellcheck disable=SC2046
		code_lines $(find . -name '*.[ch]' ! -path "./${part#*:}/*") |
			grep -E "peer->${part%:*}\b[][a-z_.]*( [-+|&]?= |\+\+|--)|(\+\+|--)peer->${part%:*}\."
	done
	:
)
