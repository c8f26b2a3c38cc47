#include "libop/elf/kallsyms.h"

#include <errno.h>

#include "libop/base/text.h"

#define BUFFER_SIZE 65536
/* Bounds the last symbol of a listing that does not mark the end of the code. */
#define MAX_FUNCTION_SIZE (1U << 20)
#define MAX_IMAGE_SIZE (1U << 30)

struct line {
	uint64_t address;
	const char *name;
	const char *module; /* NULL for the kernel's own */
	char type;
};

struct extraction {
	const struct op_image *image;
	struct op_symtab_writer *writer;
	uint64_t true_start; /* 0 unless the image is moved */
	uint64_t function_count, hidden_count;
	bool past_text, done;
};

static int hex_digit(char digit)
{
	if (digit >= '0' && digit <= '9')
		return digit - '0';
	digit |= 0x20;
	return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* "ADDRESS TYPE NAME", then perhaps "\t[MODULE]". */
static bool parse_line(char *text, struct line *ret)
{
	char *at = text;

	*ret = (struct line){ 0 };
	for (int digit; (digit = hex_digit(*at)) >= 0; at++)
		ret->address = ret->address << 4 | (unsigned)digit;
	if (at == text || at - text > 16 || at[0] != ' ' || !at[1] || at[2] != ' ')
		return false;
	ret->type = at[1];
	ret->name = at + 3;
	at += 3 + strcspn(at + 3, " \t\r");
	char *module = strchr(at, '[');

	*at = '\0';
	if (module) {
		module[strcspn(module, "]")] = '\0';
		ret->module = module + 1;
	}
	return *ret->name;
}

/* The kernel lists "snd-pcm.ko" as "snd_pcm". */
static bool is_module(const char *listed, const char *name)
{
	for (; *listed; listed++, name++)
		if (*listed != *name && !(*listed == '_' && *name == '-'))
			return false;
	return !*name || op_starts_with(name, ".ko");
}

static void put_symbol(struct extraction *state, const struct line *line, uint64_t room)
{
	bool weak = (line->type | 0x20) == 'w';
	bool code = weak || (line->type | 0x20) == 't';
	struct op_symtab_entry entry = {
		.address = line->address,
		.size = (uint32_t)OP_MIN(room, MAX_FUNCTION_SIZE),
		.kind = OP_SYMTAB_LABEL,
		.binding = line->type == 't' ? STB_LOCAL : STB_GLOBAL,
	};

	if (!strcmp(line->name, "_etext")) {
		code = false;
		state->past_text = true;
	} else if (!code && state->past_text) {
		/* The rest is data, and code that was freed after boot. */
		state->done = true;
	}
	if (!code || !strcmp(line->name, "_einittext"))
		entry.kind = OP_SYMTAB_BOUNDARY;
	if (weak)
		entry.binding = STB_WEAK;
	state->function_count += entry.kind == OP_SYMTAB_LABEL;
	op_symtab_put_named(state->writer, entry, entry.kind == OP_SYMTAB_LABEL ? line->name : "");
}

/* False for a symbol outside the image: one at a fixed address would tell how far it was moved. */
static bool move_line(const struct extraction *state, struct line *line)
{
	const struct op_image *image = state->image;
	uint64_t offset = line->address - state->true_start;

	line->address =
		offset + (image->kind == OP_IMAGE_MODULE ? image->start : image->anchor_addr);
	return offset < MAX_IMAGE_SIZE;
}

static void take_line(struct extraction *state, char *text)
{
	const struct op_image *image = state->image;
	struct line line;

	if (!parse_line(text, &line))
		return;
	if (image->kind == OP_IMAGE_MODULE ? !line.module || !is_module(line.module, image->name) :
					     line.module != NULL)
		return;
	if (line.address && state->true_start && !move_line(state, &line))
		return;
	if (!line.address)
		state->hidden_count++;
	else if (image->kind != OP_IMAGE_MODULE)
		put_symbol(state, &line, MAX_FUNCTION_SIZE);
	else if (line.address >= image->start && line.address < image->end)
		put_symbol(state, &line, image->end - line.address);
}

static struct op_error *read_lines(int fd, struct extraction *state)
{
	OP_AUTO_FREE char *buffer = op_malloc(BUFFER_SIZE);
	size_t held = 0;

	while (!state->done && !state->writer->failure) {
		ssize_t got = read(fd, buffer + held, BUFFER_SIZE - held);

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return op_error_errno("cannot read it");
		/* A last line without its newline may have lost part of its name. */
		if (!got)
			return NULL;
		char *line = buffer, *end = buffer + held + got;

		for (char *stop; !state->done && (stop = memchr(line, '\n', (size_t)(end - line)));
		     line = stop + 1) {
			*stop = '\0';
			take_line(state, line);
		}
		held = (size_t)(end - line);
		if (held == BUFFER_SIZE)
			return op_error_new(EBADMSG, "it is not a list of kernel symbols");
		memmove(buffer, line, held);
	}
	return NULL;
}

struct op_error *op_kallsyms_extract(int fd, const struct op_image *image,
				     struct op_symtab_writer *writer)
{
	return op_kallsyms_extract_moved(fd, image, 0, writer);
}

struct op_error *op_kallsyms_extract_moved(int fd, const struct op_image *image,
					   uint64_t true_start, struct op_symtab_writer *writer)
{
	struct extraction state = { image, writer, true_start };

	OP_TRY(read_lines(fd, &state));
	if (state.function_count || writer->failure)
		return NULL;
	if (state.hidden_count)
		return op_error_new(EPERM, "the kernel hides its addresses; record as root, with "
					   "kernel.kptr_restrict below 2");
	return op_error_new(ENOENT, image->kind == OP_IMAGE_MODULE ?
					    "the module is no longer where it was" :
					    "it lists no kernel code");
}
