/*
 * Sending sessions to a server, once or for as long as they grow. A sink knows one kind of server,
 * and what that already has; the sender hands it each session in turn. Sessions are only read.
 */
#ifndef PP_FLEET_SENDER_H
#define PP_FLEET_SENDER_H

#include "libpp/fleet/http.h"
#include "libpp/query/profile.h"

/* One session, as it was just now. */
struct pp_shipment {
	struct op_read_options read; /* names it, and fails if it has been replaced since */
	struct op_session_info info;
	struct pp_options naming; /* for pp_profile_from_pack() */
	bool only_if_begun; /* fail with PP_ENOTBEGUN unless some of it has been sent before */
};

#define PP_ENOTBEGUN ECANCELED

static inline struct op_error *pp_sink_not_begun(void)
{
	return op_error_new(PP_ENOTBEGUN, "none of it has been sent");
}

struct pp_sink {
	struct pp_http *http;
	/* Sends what the server lacks. It may fail at any point and be called again. */
	struct op_error *(*send)(struct pp_sink *sink, const struct pp_shipment *shipment);
	/* When this host first sent anything there; 0 if it never has. */
	struct op_error *(*find_first_send)(struct pp_sink *sink, uint64_t *ret_wall_ns);
	void (*destroy)(struct pp_sink *sink);
	uint64_t sent_samples;
	uint64_t refused_samples; /* that will never arrive; a warning has said why */
	bool is_holding_back; /* the last minute, which is still growing */
};

static inline void pp_sink_destroy(struct pp_sink *sink)
{
	if (sink)
		sink->destroy(sink);
}
OP_DEFINE_AUTO(pp_sink)

/* Sends the sessions that `spec` names. Only session: and session-exclude: are looked at. */
OP_MUST_CHECK struct op_error *pp_send(struct pp_sink *sink, const struct pp_spec *spec,
				       const struct pp_options *options);
/*
 * Sends the current session again and again, and each saved one but those that had ended before
 * this host began to send. Outlasts an outage and a missing session; returns only with an error
 * that waiting will not mend.
 */
OP_MUST_CHECK struct op_error *pp_follow(struct pp_sink *sink, const struct pp_options *options,
					 uint64_t interval_ns);

/*
 * Adds to `pack` the names of its generated code that were stored after its samples, in the part
 * that follows. `pack` holds samples of the parts from `first` to `last`.
 */
OP_MUST_CHECK struct op_error *pp_shipment_add_late_names(const struct pp_shipment *shipment,
							  const struct op_part_info *first,
							  const struct op_part_info *last,
							  struct op_pack *pack);

#endif
