/* SPDX-License-Identifier: MIT */
#include "libopagent/records.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_NAME = 4095, MAX_LINES_SIZE = 1 << 20, MAX_CODE_SIZE = 32 << 20, BLOCK_SIZE = 4096 };

/* The format is in the writer's byte order, and none of these has padding. */
struct header {
	uint32_t type, size;
	uint64_t time_ns;
};

struct load {
	struct header header;
	uint32_t pid, tid;
	uint64_t vma, runtime_addr, size, index;
};

struct debug_info {
	struct header header;
	uint64_t runtime_addr, count;
};

struct line {
	uint64_t runtime_addr;
	uint32_t number, discriminator;
};

struct unwinding_info {
	struct header header;
	uint64_t size, table_size, mapped_size;
};

static const char *file_of(const struct debug_line_info *line)
{
	return line->filename ? line->filename : "";
}

/* The caller frees the record, which is empty if there are no lines or too many. */
static int make_lines(const struct load *load, const struct debug_line_info *lines, size_t count,
		      struct iovec *ret)
{
	size_t size = sizeof(struct debug_info);

	*ret = (struct iovec){ 0 };
	for (size_t i = 0; i < count && size <= MAX_LINES_SIZE; i++)
		size += sizeof(struct line) + strlen(file_of(&lines[i])) + 1;
	if (!count || size > MAX_LINES_SIZE)
		return 0;

	struct debug_info info = { { OPA_CODE_DEBUG_INFO, (uint32_t)size, load->header.time_ns },
				   load->runtime_addr,
				   count };
	char *next = malloc(size);

	if (!next)
		return ENOMEM;
	*ret = (struct iovec){ next, size };
	next = mempcpy(next, &info, sizeof(info));
	for (size_t i = 0; i < count; i++) {
		struct line line = { lines[i].vma, lines[i].lineno };

		next = stpcpy(mempcpy(next, &line, sizeof(line)), file_of(&lines[i])) + 1;
	}
	return 0;
}

/* What follows a load's fixed fields. */
struct load_tail {
	struct iovec name, terminator, code;
};

/*
 * A file that ends on a block boundary looks as if its writer buffered. perf finds the code from
 * the end of its record, so the padding is a record of its own: an empty set of unwinding rules.
 */
static int append(struct opa_dump *dump, struct iovec lines, struct load *load,
		  struct load_tail tail)
{
	struct unwinding_info padding = { { OPA_CODE_UNWINDING_INFO, sizeof(padding),
					    load->header.time_ns } };
	bool needs_padding = (dump->size + lines.iov_len + load->header.size) % BLOCK_SIZE == 0;
	struct iovec parts[] = {
		lines,	   { load, sizeof(*load) },
		tail.name, tail.terminator,
		tail.code, { &padding, needs_padding ? sizeof(padding) : 0 },
	};

	load->index = dump->load_count++;
	return opa_dump_append(dump, parts, sizeof(parts) / sizeof(*parts));
}

int opa_write_load(struct opa_dump *dump, const struct opa_code *code,
		   const struct debug_line_info *lines, size_t line_count, struct opa_extent *ret)
{
	struct load_tail tail = {
		{ (void *)code->name, strnlen(code->name, MAX_NAME) },
		{ (void *)"", 1 },
		{ (void *)code->bytes,
		  code->bytes && code->size <= MAX_CODE_SIZE ? code->size : 0 },
	};
	size_t size = sizeof(struct load) + tail.name.iov_len + 1 + tail.code.iov_len;
	struct load load = {
		.header = { OPA_CODE_LOAD, (uint32_t)size, opa_now_ns() },
		.pid = (uint32_t)getpid(),
		.tid = (uint32_t)syscall(SYS_gettid),
		.vma = code->runtime_addr,
		.runtime_addr = code->runtime_addr,
		.size = code->size,
	};
	struct iovec record;
	int failure = make_lines(&load, lines, line_count, &record);

	*ret = (struct opa_extent){ dump->size + record.iov_len, load.header.size };
	if (!failure)
		failure = append(dump, record, &load, tail);
	free(record.iov_base);
	return failure;
}

/* It is read back, since the caller's name and code may have gone. */
int opa_write_load_again(struct opa_dump *dump, struct opa_extent load,
			 const struct debug_line_info *lines, size_t line_count)
{
	struct load *copy = malloc(load.size);
	struct iovec record = { 0 };
	int failure = EIO;

	if (!copy)
		return ENOMEM;
	if (pread(dump->fd, copy, load.size, (off_t)load.file_offset) == (ssize_t)load.size)
		failure = make_lines(copy, lines, line_count, &record);
	if (!failure && record.iov_len)
		failure = append(dump, record, copy,
				 (struct load_tail){ { copy + 1, load.size - sizeof(*copy) } });
	free(record.iov_base);
	free(copy);
	return failure;
}
