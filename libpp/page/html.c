/* opreport --format=html: the files of web/ and the profile's data, as one page. */
#include "libpp/format/escape.h"
#include "libpp/page/data.h"
#include "libpp/page/tree.h"

static const unsigned char style[] = {
#include "libpp/page/style.inc"
};
static const unsigned char body[] = {
#include "libpp/page/body.inc"
};
static const unsigned char script[] = {
#include "libpp/page/script.inc"
};

/* Nothing is fetched or sent, and no string becomes markup or code. */
#define POLICY                                                                        \
	"default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; " \
	"img-src data:; base-uri 'none'; form-action 'none'; trusted-types 'none'; "  \
	"require-trusted-types-for 'script'"

static struct op_error *prepare(struct pp_view *view, struct pp_options *options)
{
	OP_TRY(pp_flame_prepare(view, options));
	view->kind = PP_REPORT_TIMELINE;
	options->offers_both = true;
	/* Pids do not pair in a difference, and by process they are the page's groups already. */
	options->keeps_processes = !view->differential && options->grouping != PP_BY_PROCESS;
	return NULL;
}

static struct op_error *write_page(const struct pp_report *report, FILE *out)
{
	OP_AUTO_BUF buf = { 0 };

	op_buf_puts(&buf,
		    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
		    "<meta http-equiv=\"Content-Security-Policy\" content=\"" POLICY "\">\n"
		    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
		    "<link rel=\"icon\" href=\"data:,\">\n<title>oplens</title>\n<style>\n");
	op_buf_append(&buf, style, sizeof(style));
	op_buf_puts(&buf, "</style>\n</head>\n<body>\n");
	op_buf_append(&buf, body, sizeof(body));
	op_buf_puts(&buf, "<script type=\"application/json\" id=\"data\">");
	pp_buf_flush(&buf, out);
	pp_page_data(&buf, report);
	op_buf_puts(&buf, "</script>\n<script>\n'use strict';\n");
	op_buf_append(&buf, script, sizeof(script));
	op_buf_puts(&buf, "</script>\n</body>\n</html>\n");
	pp_buf_flush(&buf, out);
	return NULL;
}

const struct pp_format pp_html_format = { "html", prepare, write_page };
