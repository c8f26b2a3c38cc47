#include "libprobe/find/filter.h"

#include <ctype.h>
#include <errno.h>

#include "libop/base/text.h"

enum { MAX_NESTING = 32, MAX_NODES = 256 };

enum kind {
	OR,
	AND,
	EQUAL,
	UNEQUAL,
	UNLIKE,
	LIKE,
	AT_MOST,
	AT_LEAST,
	LESS,
	MORE,
	MASK,
	NOT,
	LITERAL,
	OPERAND,
};

/* In the order of the kinds. A higher level binds more tightly. */
static const struct {
	const char *token;
	int level;
} operators[] = { { "||", 0 }, { "&&", 1 }, { "==", 2 }, { "!=", 2 }, { "!~", 2 }, { "~", 2 },
		  { "<=", 2 }, { ">=", 2 }, { "<", 2 },	 { ">", 2 },  { "&", 3 } };

/* A node comes after its children, so the root is the last. */
struct node {
	enum kind kind;
	size_t left, right; /* for an operand, `left` is its index */
	struct pr_value literal;
};

struct pr_filter {
	OP_VEC(struct node) nodes;
	struct pr_value_spec_vec operands;
	struct op_string_vec strings;
	const char *at; /* while parsing */
	unsigned nesting;
};

static struct op_error *parse_level(struct pr_filter *filter, int level);

static void skip_spaces(struct pr_filter *filter)
{
	while (isspace((unsigned char)*filter->at))
		filter->at++;
}

static struct op_error *expected(const struct pr_filter *filter, const char *what)
{
	if (!*filter->at)
		return op_error_new(EINVAL, "%s is missing at its end", what);
	return op_error_new(EINVAL, "%s is expected at '%.20s'", what, filter->at);
}

static struct op_error *parse_string(struct pr_filter *filter, struct pr_value *ret)
{
	OP_AUTO_BUF text = { 0 };
	char quote = *filter->at++;

	for (; *filter->at != quote; filter->at++) {
		bool escaped = filter->at[0] == '\\' && filter->at[1];
		char c = *(filter->at += escaped);

		if (!c)
			return expected(filter, "a closing quote");
		if (escaped && (c == 'n' || c == 't'))
			c = c == 'n' ? '\n' : '\t';
		op_buf_append(&text, &c, 1);
	}
	filter->at++;
	op_vec_push(&filter->strings, op_buf_take_text(&text));
	ret->format = PR_STRING;
	ret->text = filter->strings.items[filter->strings.count - 1];
	return NULL;
}

static struct op_error *parse_number(struct pr_filter *filter, struct pr_value *ret)
{
	bool negative = *filter->at == '-';
	char *end;

	errno = 0;
	ret->format = negative ? PR_SIGNED : PR_UNSIGNED;
	ret->number =
		negative ? (uint64_t)strtoll(filter->at, &end, 0) : strtoull(filter->at, &end, 0);
	if (*end == '.' || *end == 'e' || *end == 'E') {
		ret->format = PR_FLOAT;
		ret->real = strtod(filter->at, &end);
	}
	if (end == filter->at || errno || isalnum((unsigned char)*end))
		return expected(filter, "a number of at most 64 bits");
	filter->at = end;
	return NULL;
}

static struct op_error *parse_operand(struct pr_filter *filter, struct node *node)
{
	static const char *const constants[] = { "false", "true", "NULL", "nullptr" };

	op_vec_push(&filter->operands, { 0 });
	node->left = filter->operands.count - 1;

	struct pr_value_spec *operand = &filter->operands.items[node->left];

	OP_TRY(pr_value_spec_parse(&filter->at, operand));
	for (size_t i = 0; i < OP_ARRAY_SIZE(constants); i++)
		if (!strcmp(operand->expression, constants[i])) {
			node->literal.number = i == 1;
			pr_value_spec_deinit(operand);
			filter->operands.count--;
			return NULL;
		}
	node->kind = OPERAND;
	if (filter->operands.count > PR_MAX_VALUES)
		return op_error_new(E2BIG, "it names more than %d values", PR_MAX_VALUES);
	return NULL;
}

static struct op_error *parse_nested(struct pr_filter *filter)
{
	bool negated = *filter->at++ == '!';

	if (++filter->nesting > MAX_NESTING)
		return op_error_new(E2BIG, "it is nested more than %d deep", MAX_NESTING);
	OP_TRY(parse_level(filter, negated ? 4 : 0));
	filter->nesting--;
	if (negated)
		op_vec_push(&filter->nodes, { .kind = NOT, .left = filter->nodes.count - 1 });
	else if (*filter->at == ')')
		filter->at++;
	else
		return expected(filter, "a )");
	return NULL;
}

static struct op_error *parse_primary(struct pr_filter *filter)
{
	struct node node = { .kind = LITERAL, .literal = { .known = true } };

	skip_spaces(filter);

	char first = *filter->at;

	if (filter->nodes.count >= MAX_NODES)
		return op_error_new(E2BIG, "it has more than %d terms", MAX_NODES);
	if (!first)
		return expected(filter, "a value");
	if (first == '(' || first == '!')
		return parse_nested(filter);
	if (first == '"' || first == '\'')
		OP_TRY(parse_string(filter, &node.literal));
	else if (first == '-' || isdigit((unsigned char)first))
		OP_TRY(parse_number(filter, &node.literal));
	else
		OP_TRY(parse_operand(filter, &node));
	op_vec_push(&filter->nodes, node);
	return NULL;
}

/* Takes operators of this level and above. */
static struct op_error *parse_level(struct pr_filter *filter, int level)
{
	OP_TRY(parse_primary(filter));
	for (;;) {
		struct node node = { .left = filter->nodes.count - 1 };

		skip_spaces(filter);
		while (node.kind < NOT && !op_starts_with(filter->at, operators[node.kind].token))
			node.kind++;
		if (node.kind == NOT || operators[node.kind].level < level)
			return NULL;
		filter->at += strlen(operators[node.kind].token);
		OP_TRY(parse_level(filter, operators[node.kind].level + 1));
		node.right = filter->nodes.count - 1;
		op_vec_push(&filter->nodes, node);
	}
}

struct op_error *pr_filter_create(const char *text, struct pr_filter **ret)
{
	OP_AUTO(pr_filter) *filter = op_new(struct pr_filter);

	if (strnlen(text, PR_MAX_TEXT + 1) > PR_MAX_TEXT)
		return op_error_new(E2BIG, "a filter may be %d bytes long at most", PR_MAX_TEXT);
	filter->at = text;

	struct op_error *error = parse_level(filter, 0);

	if (!error && *filter->at)
		error = expected(filter, "one of == != < <= > >= ~ !~ & && ||");
	OP_TRY(op_error_prefix(error, "cannot read the filter '%s'", text));
	*ret = op_steal(filter);
	return NULL;
}

void pr_filter_destroy(struct pr_filter *filter)
{
	if (!filter)
		return;
	op_vec_deinit(&filter->nodes);
	pr_value_specs_deinit(&filter->operands);
	op_string_vec_deinit(&filter->strings);
	free(filter);
}

const struct pr_value_spec_vec *pr_filter_operands(const struct pr_filter *filter)
{
	return &filter->operands;
}

static bool is_string(const struct pr_filter *filter, size_t index, const struct pr_type *types)
{
	const struct node *node = &filter->nodes.items[index];

	if (node->kind == OPERAND)
		return types && pr_type_is_string(types[node->left]);
	return node->kind == LITERAL && node->literal.format == PR_STRING;
}

bool pr_filter_wants_string(const struct pr_filter *filter, size_t operand)
{
	op_for_each (node, &filter->nodes) {
		if (node->kind < EQUAL || node->kind > MORE)
			continue;

		bool swapped = is_string(filter, node->left, NULL);
		const struct node *other = &filter->nodes.items[swapped ? node->right : node->left];

		if (other->kind == OPERAND && other->left == operand &&
		    (swapped || is_string(filter, node->right, NULL)))
			return true;
	}
	return false;
}

struct op_error *pr_filter_check(const struct pr_filter *filter, const struct pr_type *types)
{
	op_for_each (node, &filter->nodes) {
		if (node->kind < EQUAL || node->kind > MASK)
			continue;

		bool left = is_string(filter, node->left, types);
		bool right = is_string(filter, node->right, types);

		if (left != right)
			return op_error_new(
				EINVAL, "the filter compares a string with a number; quote the "
					"text, or give the value a type such as :string or :u64");
		if (left ? node->kind == MASK : node->kind == LIKE || node->kind == UNLIKE)
			return op_error_new(EINVAL, "in a filter, %s is for %s",
					    operators[node->kind].token,
					    left ? "numbers" : "strings");
	}
	return NULL;
}

static long double magnitude(const struct pr_value *value)
{
	if (value->format == PR_FLOAT)
		return value->real;
	return value->format == PR_SIGNED ? (long double)(int64_t)value->number :
					    (long double)value->number;
}

static bool is_true(const struct pr_value *value)
{
	return value->known && (value->format == PR_STRING ? *value->text : magnitude(value) != 0);
}

static bool holds(enum kind kind, const struct pr_value *a, const struct pr_value *b)
{
	bool strings = a->format == PR_STRING;

	if (kind == LIKE || kind == UNLIKE)
		return strings && pr_glob_matches(b->text, a->text) == (kind == LIKE);

	long double left = strings ? strcmp(a->text, b->text) : magnitude(a);
	long double right = strings ? 0 : magnitude(b);

	if (kind == EQUAL || kind == UNEQUAL)
		return (left == right) == (kind == EQUAL);
	if (kind == LESS || kind == MORE)
		return kind == LESS ? left < right : left > right;
	return kind == AT_MOST ? left <= right : left >= right;
}

static struct pr_value evaluate(const struct pr_filter *filter, size_t index,
				const struct pr_value *values)
{
	const struct node *node = &filter->nodes.items[index];

	if (node->kind > NOT)
		return node->kind == LITERAL ? node->literal : values[node->left];

	struct pr_value a = evaluate(filter, node->left, values);
	struct pr_value b = node->kind == NOT ? a : evaluate(filter, node->right, values);
	struct pr_value result = { .known = a.known && b.known, .format = PR_UNSIGNED };

	if (node->kind == OR) {
		result.number = is_true(&a) || is_true(&b);
		result.known |= result.number;
	} else if (node->kind == AND) {
		result.number = is_true(&a) && is_true(&b);
		result.known |= (a.known && !is_true(&a)) || (b.known && !is_true(&b));
	} else if (node->kind == NOT) {
		result.number = !is_true(&a);
	} else if (!result.known || (a.format == PR_STRING) != (b.format == PR_STRING)) {
		result.known = false;
	} else {
		result.number =
			node->kind == MASK ? a.number & b.number : holds(node->kind, &a, &b);
	}
	return result;
}

bool pr_filter_passes(const struct pr_filter *filter, const struct pr_value *values)
{
	struct pr_value result = evaluate(filter, filter->nodes.count - 1, values);

	return is_true(&result);
}
