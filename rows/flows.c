// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A row for each flow. */
#include "rows/rows.h"

const struct column flow_columns[] = {
	ENDS_COLUMNS,
	{ "proto", COLUMN_U8 },
	{ "packets", COLUMN_COUNT },
	{ "bytes", COLUMN_COUNT },
	{ "start_time", COLUMN_TIME },
	{ "end_time", COLUMN_TIME },
	{ "duration", COLUMN_SECONDS },
	{ "src_packets", COLUMN_COUNT },
	{ "src_bytes", COLUMN_COUNT },
	{ "dst_packets", COLUMN_COUNT },
	{ "dst_bytes", COLUMN_COUNT },
	{ "src_flags", COLUMN_TEXT },
	{ "dst_flags", COLUMN_TEXT },
	{ "vlan", COLUMN_U16 },
	{ "inner_vlan", COLUMN_U16 },
	{ "tunnel", COLUMN_U32 },
	{ "reason", COLUMN_TEXT },
	{ "flow", COLUMN_COUNT },
	{ "estimated", COLUMN_U8 },
	{ 0 },
};

static const char *const reasons[] = {
	[NPF_CLOSE_NONE] = "open",     [NPF_CLOSE_FIN] = "fin",
	[NPF_CLOSE_RESET] = "reset",   [NPF_CLOSE_IDLE] = "idle",
	[NPF_CLOSE_REUSED] = "reused", [NPF_CLOSE_EVICTED] = "evicted",
	[NPF_CLOSE_FINISHED] = "open",
};

void flow_describe(struct npf_stream *stream, struct npf_stream_info both[2])
{
	both[0].size = both[1].size = sizeof(*both);
	npf_stream_get(stream, &both[0]);
	npf_stream_get(npf_stream_opposite(stream), &both[1]);
}

void flow_row(struct rows *rows, const struct npf_event *event)
{
	struct npf_stream_info both[2], *flow = both;

	flow_describe(event->stream, both);
	row_ends(rows, flow);
	row_number(rows, flow->protocol);
	row_number(rows, both[0].packets + both[1].packets);
	row_number(rows, both[0].bytes + both[1].bytes);
	row_time(rows, flow->first_ns);
	row_time(rows, flow->last_ns);
	row_seconds(rows, flow->last_ns > flow->first_ns
				  ? (uint64_t)flow->last_ns - (uint64_t)flow->first_ns
				  : 0);
	for (int i = 0; i < 2; i++) {
		row_number(rows, both[i].packets);
		row_number(rows, both[i].bytes);
	}
	row_tcp_flags(rows, both[0].tcp_flags);
	row_tcp_flags(rows, both[1].tcp_flags);
	row_number(rows, flow->vlans[0]);
	row_number(rows, flow->vlans[1]);
	row_number(rows, flow->tunnel);
	row_word(rows, reasons[flow->closed]);
	row_number(rows, flow->flow);
	row_number(rows, !!((both[0].flags | both[1].flags) & NPF_STREAM_ESTIMATED));
}
