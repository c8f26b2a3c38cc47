#include "opreport/opexport/send.h"

#include <inttypes.h>
#include <limits.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"
#include "libpp/fleet/clickhouse.h"
#include "libpp/fleet/labels.h"
#include "libpp/fleet/pyroscope.h"
#include "opreport/common/confine.h"

enum option {
	PYROSCOPE = OPEXPORT_FIRST_SEND_OPTION,
	LABEL,
	FOLLOW,
	INTERVAL,
	RESEND,
	CLUSTER,
	CREATE_TABLES,
	TENANT,
	MAX_AGE,
	STATE_DIR,
};

#define BIT(option) (1U << ((option)-OPEXPORT_FIRST_SEND_OPTION))

const struct poptOption opexport_send_options[] = {
	{ "pyroscope", 0, POPT_ARG_STRING, NULL, PYROSCOPE, "send to Pyroscope: http://HOST:4040",
	  "URL" },
	{ "label", 0, POPT_ARG_STRING, NULL, LABEL,
	  "repeats; host is this machine's name if not given", "KEY=VALUE" },
	{ "follow", 0, POPT_ARG_NONE, NULL, FOLLOW, "keep sending what is new", NULL },
	{ "interval", 0, POPT_ARG_STRING, NULL, INTERVAL, "how often --follow sends (default: 1m)",
	  "DURATION" },
	{ "resend", 0, POPT_ARG_NONE, NULL, RESEND, "send even what has been sent", NULL },
	{ "cluster", 0, POPT_ARG_STRING, NULL, CLUSTER, "ClickHouse: shard new tables over it",
	  "NAME" },
	{ "create-tables", 0, POPT_ARG_NONE, NULL, CREATE_TABLES,
	  "ClickHouse: make the tables, and send nothing", NULL },
	{ "tenant", 0, POPT_ARG_STRING, NULL, TENANT, "Pyroscope: the X-Scope-OrgID", "ID" },
	{ "max-age", 0, POPT_ARG_STRING, NULL, MAX_AGE,
	  "Pyroscope: the oldest that it takes (default: 1h)", "DURATION" },
	{ "state-dir", 0, POPT_ARG_STRING, NULL, STATE_DIR,
	  "Pyroscope: where to note what was sent (default: ~/.local/state/oplens)", "DIR" },
	POPT_TABLEEND
};

void opexport_send_deinit(struct opexport_send *send)
{
	op_string_vec_deinit(&send->labels);
}

static const char *option_name(int option)
{
	return opexport_send_options[option - OPEXPORT_FIRST_SEND_OPTION].longName;
}

struct op_error *opexport_send_take(struct opexport_send *send, int option, const char *value)
{
	const char **const texts[] = { [PYROSCOPE] = &send->pyroscope_url,
				       [CLUSTER] = &send->cluster,
				       [TENANT] = &send->tenant,
				       [STATE_DIR] = &send->state_dir };
	uint64_t *duration_ns = option == INTERVAL ? &send->interval_ns : &send->max_age_ns;

	send->given |= BIT(option);
	if (option == LABEL)
		return pp_labels_add(&send->labels, value);
	if (texts[option] && *texts[option])
		return op_error_new(EINVAL, "--%s is given twice; keep one", option_name(option));
	if (texts[option])
		*texts[option] = value;
	else if (value && (!op_parse_duration(value, duration_ns) || !*duration_ns))
		return op_error_new(EINVAL, "--%s takes a time such as 30s or 2h, not \"%s\"",
				    option_name(option), value);
	return NULL;
}

bool opexport_send_is_asked(const struct opexport_send *send, const struct op_reading *reading)
{
	return send->given || reading->server.url;
}

static struct op_error *refuse(unsigned options, const char *why)
{
	if (!options)
		return NULL;
	return op_error_new(EINVAL, "--%s %s",
			    option_name(OPEXPORT_FIRST_SEND_OPTION + __builtin_ctz(options)), why);
}

static struct op_error *check_options(const struct opexport_send *send, bool to_clickhouse)
{
	unsigned given = send->given;

	if (!to_clickhouse && !send->pyroscope_url)
		return refuse(given, "needs --clickhouse=URL or --pyroscope=URL");
	if (to_clickhouse) {
		OP_TRY(refuse(given & BIT(PYROSCOPE),
			      "and --clickhouse each need an opexport of their own"));
		OP_TRY(refuse(given & (BIT(TENANT) | BIT(MAX_AGE) | BIT(STATE_DIR)),
			      "is for --pyroscope"));
	} else {
		OP_TRY(refuse(given & (BIT(CLUSTER) | BIT(CREATE_TABLES)), "is for --clickhouse"));
	}
	if (given & BIT(FOLLOW))
		return refuse(given & (BIT(RESEND) | BIT(CREATE_TABLES)),
			      "is done once; leave out --follow");
	return refuse(given & BIT(INTERVAL), "is for --follow");
}

/* What has been sent is known by its flushes, so a part of them would pass for the whole. */
static struct op_error *check_choice(const struct opexport_send *send,
				     const struct op_reading *reading)
{
	const struct pp_options *options = &reading->options;
	const struct pp_spec *spec = &reading->query.spec;

	for (enum pp_tag tag = 0; tag < PP_TAG_LIMIT; tag++) {
		bool names_sessions = tag == PP_TAG_SESSION || tag == PP_TAG_SESSION_EXCLUDE;

		if (!pp_spec_has(spec, tag) || (names_sessions && !(send->given & BIT(FOLLOW))))
			continue;
		if (names_sessions)
			return op_error_new(EINVAL,
					    "--follow sends the current session; leave out %s:",
					    pp_tag_name(tag));
		return op_error_new(
			EINVAL,
			"sessions are sent whole; leave out %s%s%s, and choose when you report",
			pp_tag_name(tag), tag == PP_TAG_PATH ? "" : ":",
			spec->values[tag].items[0]);
	}
	if (options->include_symbols.count || options->exclude_symbols.count ||
	    options->focus.count || options->ignore.count || options->exclude_dependent ||
	    options->inlined || options->frames)
		return op_error_new(
			EINVAL,
			"sessions are sent whole, by function; leave out -i, -e, -x, --focus, --ignore, --inline and --frames");
	return NULL;
}

static struct op_error *add_host(struct op_string_vec *labels)
{
	char name[HOST_NAME_MAX + 1] = "";

	if (gethostname(name, sizeof(name) - 1) != 0 || !*name)
		return op_error_new(EINVAL, "this machine has no name; give --label host=NAME");

	OP_AUTO_FREE char *label = op_asprintf(PP_HOST_LABEL "=%s", name);

	return pp_labels_add(labels, label);
}

static struct op_error *find_state_dir(const struct opexport_send *send, char **ret)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

	if (send->state_dir)
		*ret = op_strdup(send->state_dir);
	else if (state && *state)
		*ret = op_asprintf("%s/oplens", state);
	else if (home && *home)
		*ret = op_asprintf("%s/.local/state/oplens", home);
	else
		return op_error_new(EINVAL, "HOME is not set; give --state-dir=DIR");
	return NULL;
}

static struct op_error *send_to(struct pp_sink *sink, const struct opexport_send *send,
				struct op_reading *reading)
{
	const struct pp_endpoint *endpoint = pp_http_endpoint(sink->http);

	op_reading_find_session(reading, &reading->query.spec);
	if (send->given & BIT(FOLLOW))
		return pp_follow(sink, &reading->options, send->interval_ns ?: OP_MINUTE);
	OP_TRY(pp_send(sink, &reading->query.spec, &reading->options));
	if (sink->refused_samples && !sink->sent_samples)
		return op_error_new(ERANGE, "no sample could be sent");
	if (sink->sent_samples)
		printf("Sent %" PRIu64 " samples to %s%s\n", sink->sent_samples, endpoint->origin,
		       endpoint->path);
	else
		printf("Nothing new to send to %s%s\n", endpoint->origin, endpoint->path);
	if (sink->is_holding_back)
		printf("The minute that is being recorded goes with the next send\n");
	return NULL;
}

struct op_error *opexport_send_run(struct opexport_send *send, struct op_reading *reading)
{
	bool host_is_given = pp_labels_value(&send->labels, PP_HOST_LABEL);
	bool resend = send->given & BIT(RESEND);
	OP_AUTO_FREE char *state_dir = NULL;
	OP_AUTO(pp_sink) *sink = NULL;

	OP_TRY(check_options(send, reading->server.url));
	OP_TRY(check_choice(send, reading));
	if (!host_is_given)
		OP_TRY(add_host(&send->labels));
	if (reading->server.url) {
		struct pp_clickhouse_options options = { reading->server, &send->labels,
							 host_is_given, send->cluster, resend };

		OP_TRY(pp_clickhouse_create(&options, &sink));
		OP_TRY(op_sending_confine(reading, NULL));
		if (send->given & BIT(CREATE_TABLES))
			return pp_clickhouse_create_tables(sink);
	} else {
		OP_TRY(find_state_dir(send, &state_dir));

		struct pp_pyroscope_options options = { reading->server,
							&send->labels,
							send->tenant,
							state_dir,
							send->max_age_ns ?: OP_HOUR,
							resend };

		options.server.url = send->pyroscope_url;
		OP_TRY(pp_pyroscope_create(&options, &sink));
		OP_TRY(op_sending_confine(reading, state_dir));
	}
	return send_to(sink, send, reading);
}
