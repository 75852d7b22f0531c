/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Quantities as people read them, to three digits. Use as size_text(bytes).text. */
#pragma once

struct quantity {
	char text[32];
};

struct quantity size_text(double bytes);
struct quantity duration_text(double nanoseconds);
struct quantity count_text(double count);
