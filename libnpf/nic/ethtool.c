// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/nic/ethtool.h"

#include "libnpf/abi.h"

#include <arpa/inet.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Lies outside any mask of the planner's. */
#define ODD_PROTOCOL 0x100

/* By its index, since an interface may be renamed, and another take its name. */
static int call_ioctl(struct npf_ethtool *ethtool, void *request)
{
	struct ifreq ifr = { .ifr_ifindex = (int)ethtool->index };

	if (ioctl(ethtool->socket, SIOCGIFNAME, &ifr))
		return -errno;
	ifr.ifr_data = request;
	return ioctl(ethtool->socket, SIOCETHTOOL, &ifr) < 0 ? -errno : 0;
}

int npf_ethtool_open(struct npf_ethtool *ethtool, const char *name, struct npf_diag *diag)
{
	*ethtool = (struct npf_ethtool){ call_ioctl, .socket = -1 };
	if (!name)
		return npf_fail(diag, -EINVAL, 0, "no interface is named");
	ethtool->index = strlen(name) < IF_NAMESIZE ? if_nametoindex(name) : 0;
	if (!ethtool->index)
		return npf_fail(diag, -ENODEV, 0, "there is no interface '%.40s'", name);
	snprintf(ethtool->name, sizeof(ethtool->name), "%s", name);
	ethtool->socket = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (ethtool->socket < 0)
		return npf_fail(diag, -errno, 0, "%s: cannot open a socket: %m", name);
	return 0;
}

void npf_ethtool_close(struct npf_ethtool *ethtool)
{
	if (ethtool->socket >= 0)
		close(ethtool->socket);
}

int npf_ethtool_check(struct npf_ethtool *ethtool, struct npf_diag *diag)
{
	/* It changes nothing, but takes the same capability as a change. */
	struct ethtool_wolinfo privileged = { ETHTOOL_GWOL };
	struct ethtool_drvinfo info = { ETHTOOL_GDRVINFO };

	if (ethtool->call(ethtool, &privileged) == -EPERM)
		return npf_fail(diag, -EPERM, 0, "%s: changing a NIC's rules takes CAP_NET_ADMIN",
				ethtool->name);
	/* Other NICs read fragments and tunnels in other ways, for which nothing is proved. */
	if (ethtool->call(ethtool, &info) || strcmp(info.driver, "ixgbe") != 0)
		return npf_fail(
			diag, -ENOTSUP, 0,
			"%s has no Flow Director that NPF supports: its driver is %.32s, not ixgbe",
			ethtool->name, *info.driver ? info.driver : "unknown");
	return 0;
}

int npf_ethtool_ntuple(struct npf_ethtool *ethtool)
{
	struct ethtool_value flags = { ETHTOOL_GFLAGS };
	int err = ethtool->call(ethtool, &flags);

	return err ? err : !!(flags.data & ETH_FLAG_NTUPLE);
}

int npf_ethtool_link(struct npf_ethtool *ethtool)
{
	struct ethtool_value link = { ETHTOOL_GLINK };
	int err = ethtool->call(ethtool, &link);

	return err ? err : !!link.data;
}

int npf_ethtool_queues(struct npf_ethtool *ethtool)
{
	struct ethtool_rxnfc request = { .cmd = ETHTOOL_GRXRINGS };
	int err = ethtool->call(ethtool, &request);

	return err ? err : (int)request.data;
}

int npf_ethtool_list(struct npf_ethtool *ethtool, bool taken[NPF_FDIR_RULES])
{
	enum {
		LARGEST_TABLE = 8190
	};
	struct ethtool_rxnfc *request = calloc(1, sizeof(*request) + LARGEST_TABLE * sizeof(u32));
	int result;

	if (!request)
		return -ENOMEM;
	request->cmd = ETHTOOL_GRXCLSRLALL;
	request->rule_cnt = LARGEST_TABLE;
	result = ethtool->call(ethtool, request);
	for (u32 i = 0; !result && i < request->rule_cnt; i++) {
		if (request->rule_locs[i] < NPF_FDIR_RULES)
			taken[request->rule_locs[i]] = true;
	}
	result = result ? result : (int)request->rule_cnt;
	free(request);
	return result;
}

static void to_spec(const struct npf_fdir_bits *bits, struct ethtool_tcpip4_spec *ip,
		    struct ethtool_flow_ext *extension)
{
	ip->ip4src = htonl(bits->word[NPF_FDIR_SRC]);
	ip->ip4dst = htonl(bits->word[NPF_FDIR_DST]);
	ip->psrc = htons(bits->word[NPF_FDIR_PORTS] >> 16);
	ip->pdst = htons(bits->word[NPF_FDIR_PORTS]);
	extension->vlan_tci = htons(bits->word[NPF_FDIR_VLAN]);
	extension->vlan_etype = htons(bits->word[NPF_FDIR_FLEX]);
}

static struct npf_fdir_bits from_spec(const struct ethtool_tcpip4_spec *ip,
				      const struct ethtool_flow_ext *extension, u32 protocol)
{
	return (struct npf_fdir_bits){ { ntohl(ip->ip4src), ntohl(ip->ip4dst),
					 (u32)ntohs(ip->psrc) << 16 | ntohs(ip->pdst), protocol,
					 ntohs(extension->vlan_tci),
					 ntohs(extension->vlan_etype) } };
}

int npf_ethtool_get(struct npf_ethtool *ethtool, u32 location, struct npf_fdir_rule *rule)
{
	struct ethtool_rxnfc request = { .cmd = ETHTOOL_GRXCLSRULE, .fs.location = location };
	const struct ethtool_rx_flow_spec *spec = &request.fs;
	int err = ethtool->call(ethtool, &request);
	u32 type = spec->flow_type & ~FLOW_EXT;
	u32 protocol = type == TCP_V4_FLOW    ? IPPROTO_TCP
		       : type == UDP_V4_FLOW  ? IPPROTO_UDP
		       : type == IP_USER_FLOW ? 0
					      : IPPROTO_SCTP;

	if (err)
		return err == -EINVAL ? -ENOENT : err;
	rule->value = from_spec(&spec->h_u.tcp_ip4_spec, &spec->h_ext, protocol);
	rule->mask = from_spec(&spec->m_u.tcp_ip4_spec, &spec->m_ext,
			       (protocol ? 0xff : 0) | (spec->m_ext.data[1] ? ODD_PROTOCOL : 0));
	rule->action = spec->ring_cookie == RX_CLS_FLOW_DISC ? NPF_FDIR_DROP : spec->ring_cookie;
	return 0;
}

int npf_ethtool_insert(struct npf_ethtool *ethtool, u32 location, const struct npf_fdir_rule *rule)
{
	struct ethtool_rxnfc request = { .cmd = ETHTOOL_SRXCLSRLINS, .fs.location = location };
	struct ethtool_rx_flow_spec *spec = &request.fs;
	u32 protocol = rule->value.word[NPF_FDIR_PROTOCOL];

	to_spec(&rule->value, &spec->h_u.tcp_ip4_spec, &spec->h_ext);
	to_spec(&rule->mask, &spec->m_u.tcp_ip4_spec, &spec->m_ext);
	spec->flow_type = !protocol		    ? IP_USER_FLOW
			  : protocol == IPPROTO_TCP ? TCP_V4_FLOW
						    : UDP_V4_FLOW;
	if (!protocol)
		spec->h_u.usr_ip4_spec.ip_ver = ETH_RX_NFC_IP4;
	if (spec->m_ext.vlan_tci || spec->m_ext.vlan_etype)
		spec->flow_type |= FLOW_EXT;
	spec->ring_cookie = rule->action == NPF_FDIR_DROP ? RX_CLS_FLOW_DISC : rule->action;
	return ethtool->call(ethtool, &request);
}

int npf_ethtool_delete(struct npf_ethtool *ethtool, u32 location)
{
	struct ethtool_rxnfc request = { .cmd = ETHTOOL_SRXCLSRLDEL, .fs.location = location };

	return ethtool->call(ethtool, &request);
}

union rss_request {
	struct ethtool_rxfh head;
	u8 room[sizeof(struct ethtool_rxfh) + sizeof(struct npf_rss)];
};

int npf_ethtool_get_rss(struct npf_ethtool *ethtool, struct npf_rss *rss)
{
	union rss_request request = { .head.cmd = ETHTOOL_GRSSH };
	const u8 *table = request.room + sizeof(request.head);
	int err = ethtool->call(ethtool, &request); /* for the sizes */

	if (err)
		return err;
	rss->entries = request.head.indir_size;
	if (request.head.key_size != NPF_RSS_KEY_SIZE || rss->entries > NPF_RSS_ENTRIES)
		return -EOPNOTSUPP;
	err = ethtool->call(ethtool, &request);
	memcpy(rss->table, table, rss->entries * sizeof(u32));
	memcpy(rss->key, table + rss->entries * sizeof(u32), NPF_RSS_KEY_SIZE);
	return err;
}

int npf_ethtool_set_key(struct npf_ethtool *ethtool, const u8 key[NPF_RSS_KEY_SIZE])
{
	union rss_request request = { .head = { .cmd = ETHTOOL_SRSSH,
						.indir_size = ETH_RXFH_INDIR_NO_CHANGE,
						.key_size = NPF_RSS_KEY_SIZE } };

	memcpy(request.room + sizeof(request.head), key, NPF_RSS_KEY_SIZE);
	return ethtool->call(ethtool, &request);
}

static void print_quad(u32 bits, FILE *out)
{
	fprintf(out, " %u.%u.%u.%u", bits >> 24, bits >> 16 & 0xff, bits >> 8 & 0xff, bits & 0xff);
}

/* On ethtool's command line a mask has the bits that are ignored. */
static void print_address(const char *name, u32 value, u32 mask, FILE *out)
{
	if (!mask)
		return;
	fprintf(out, " %s", name);
	print_quad(value, out);
	if (mask == ~0u)
		return;
	fputs(" m", out);
	print_quad(~mask, out);
}

static void print_port(const char *name, u16 value, u16 mask, FILE *out)
{
	if (mask)
		fprintf(out, " %s %u", name, value);
	if (mask && mask != 0xffff)
		fprintf(out, " m %#x", mask ^ 0xffffu);
}

/* With no `loc`, ethtool picks a free location, and so replaces nobody's rule. */
void npf_ethtool_print(const struct npf_fdir_rule *rule, FILE *out)
{
	const u32 *value = rule->value.word, *mask = rule->mask.word;
	u32 protocol = value[NPF_FDIR_PROTOCOL];

	fprintf(out, "ethtool -N DEV flow-type %s",
		!protocol		  ? "ip4"
		: protocol == IPPROTO_TCP ? "tcp4"
					  : "udp4");
	print_address("src-ip", value[NPF_FDIR_SRC], mask[NPF_FDIR_SRC], out);
	print_address("dst-ip", value[NPF_FDIR_DST], mask[NPF_FDIR_DST], out);
	print_port("src-port", value[NPF_FDIR_PORTS] >> 16, mask[NPF_FDIR_PORTS] >> 16, out);
	print_port("dst-port", value[NPF_FDIR_PORTS], mask[NPF_FDIR_PORTS], out);
	fprintf(out, " action %d\n", rule->action == NPF_FDIR_DROP ? -1 : (int)rule->action);
}
