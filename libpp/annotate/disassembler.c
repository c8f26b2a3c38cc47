#include "libpp/annotate/disassembler.h"

/* bfd.h insists on the macros of a config.h. */
#include "config.h"

#include <dis-asm.h>
#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/utsname.h>

#include "libop/base/text.h"

#define MAX_PIECE 256

struct machine {
	const char *name, *format;
	struct pp_architecture architecture;
	enum bfd_architecture family;
	unsigned long variant;
};

static const struct machine machines[] = {
	{ "x86_64", "x86-64", { EM_X86_64, 8 }, bfd_arch_i386, bfd_mach_x86_64 },
	{ "x32", "x86-64", { EM_X86_64, 4 }, bfd_arch_i386, bfd_mach_x64_32 },
	{ "i686", "i386", { EM_386, 4 }, bfd_arch_i386, bfd_mach_i386_i386 },
	{ "aarch64", "littleaarch64", { EM_AARCH64, 8 }, bfd_arch_aarch64, bfd_mach_aarch64 },
	{ "riscv64", "littleriscv", { EM_RISCV, 8 }, bfd_arch_riscv, bfd_mach_riscv64 },
	{ "ppc64le", "powerpcle", { EM_PPC64, 8 }, bfd_arch_powerpc, bfd_mach_ppc64 },
	{ "s390x", "s390", { EM_S390, 8, true }, bfd_arch_s390, bfd_mach_s390_64 },
};

struct pp_disassembler {
	struct disassemble_info info;
	disassembler_ftype decode;
	char *options;
	struct pp_decoded *decoded;
};

static const struct machine *find_machine(struct pp_architecture architecture)
{
	for (size_t i = 0; i < OP_ARRAY_SIZE(machines); i++)
		if (machines[i].architecture.machine == architecture.machine &&
		    machines[i].architecture.address_size == architecture.address_size)
			return &machines[i];
	return NULL;
}

struct pp_architecture pp_architecture_named(const char *name)
{
	struct utsname host;

	if (!name)
		name = uname(&host) == 0 ? host.machine : "";
	for (size_t i = 0; i < OP_ARRAY_SIZE(machines); i++)
		if (!strcmp(name, machines[i].name))
			return machines[i].architecture;
	return (struct pp_architecture){ .address_size = 8 };
}

char *pp_architecture_format(struct pp_architecture architecture)
{
	const struct machine *machine = find_machine(architecture);

	return op_asprintf("elf%d-%s", architecture.address_size * 8,
			   machine ? machine->format : "unknown");
}

OP_PRINTF(2, 0) static int add_piece(void *context, const char *format, va_list args)
{
	struct pp_disassembler *self = context;
	char piece[MAX_PIECE];
	int length = vsnprintf(piece, sizeof(piece), format, args);

	if (length > 0)
		op_buf_puts(&self->decoded->text, piece);
	return length;
}

OP_PRINTF(2, 3) static int add_plain(void *context, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int length = add_piece(context, format, args);

	va_end(args);
	return length;
}

OP_PRINTF(3, 4) static int add_styled(void *context, int style OP_UNUSED, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	int length = add_piece(context, format, args);

	va_end(args);
	return length;
}

static void add_address(bfd_vma address, struct disassemble_info *info)
{
	struct pp_decoded *decoded = ((struct pp_disassembler *)info->stream)->decoded;

	op_buf_printf(&decoded->text, "%" PRIx64, (uint64_t)address);
	decoded->target = address;
	decoded->target_end = decoded->text.count;
}

static void ignore_overrun(int status OP_UNUSED, bfd_vma address OP_UNUSED,
			   struct disassemble_info *info OP_UNUSED)
{
}

/* Only x86 has two syntaxes, and the other decoders would complain of the words for them. */
static char *choose_options(const struct machine *machine, const char *options)
{
	OP_AUTO_STRINGS words = { 0 };
	OP_AUTO_BUF chosen = { 0 };

	op_split(options ? options : "", ',', &words);
	op_for_each (word, &words)
		if (machine->family == bfd_arch_i386 ||
		    (!op_starts_with(*word, "intel") && !op_starts_with(*word, "att")))
			op_buf_printf(&chosen, "%s%s", chosen.count ? "," : "", *word);
	return chosen.count ? op_buf_take_text(&chosen) : NULL;
}

/* binutils 2.39 added the last parameter, which earlier releases are passed and never read. */
static void init_info(struct pp_disassembler *self)
{
	typedef void init_function(struct disassemble_info *, void *, fprintf_ftype,
				   __typeof__(&add_styled));
	void (*volatile init)(void) = (void (*)(void))init_disassemble_info;

	((init_function *)init)(&self->info, self, add_plain, add_styled);
}

struct op_error *pp_disassembler_create(struct pp_architecture architecture, const char *options,
					struct pp_disassembler **ret)
{
	const struct machine *machine = find_machine(architecture);

	if (!machine)
		return op_error_new(
			ENOTSUP,
			"code for ELF machine %u cannot be disassembled; look up the addresses with its objdump",
			architecture.machine);
	disassembler_ftype decode =
		disassembler(machine->family, architecture.big_endian, machine->variant, NULL);

	if (!decode)
		return op_error_new(
			ENOTSUP,
			"this build's libopcodes cannot disassemble %s code; annotate an archive of the session on such a machine",
			machine->name);
	struct pp_disassembler *self = op_new(struct pp_disassembler);

	self->decode = decode;
	self->options = choose_options(machine, options);
	init_info(self);
	self->info.arch = machine->family;
	self->info.mach = machine->variant;
	self->info.endian = architecture.big_endian ? BFD_ENDIAN_BIG : BFD_ENDIAN_LITTLE;
	self->info.endian_code = self->info.endian;
	self->info.disassembler_options = self->options;
	self->info.print_address_func = add_address;
	self->info.memory_error_func = ignore_overrun;
	disassemble_init_for_target(&self->info);
	*ret = self;
	return NULL;
}

void pp_disassembler_destroy(struct pp_disassembler *disassembler)
{
	if (!disassembler)
		return;
	disassemble_free_target(&disassembler->info);
	free(disassembler->options);
	free(disassembler);
}

void pp_disassemble(struct pp_disassembler *disassembler, uint64_t vma, const uint8_t *bytes,
		    size_t size, struct pp_decoded *ret)
{
	struct disassemble_info *info = &disassembler->info;

	ret->text.count = ret->target_end = 0;
	disassembler->decoded = ret;
	info->buffer = (bfd_byte *)bytes;
	info->buffer_vma = vma;
	info->buffer_length = size;
	int taken = disassembler->decode(vma, info);

	if (taken <= 0 || (size_t)taken > size) {
		ret->text.count = ret->target_end = 0;
		op_buf_printf(&ret->text, ".byte 0x%x", bytes[0]);
		taken = 1;
	}
	ret->size = (uint32_t)taken;
	for (size_t i = 0; i < ret->text.count; i++)
		if (ret->text.items[i] == '\t')
			ret->text.items[i] = ' ';
	while (ret->text.count > ret->target_end && ret->text.items[ret->text.count - 1] == ' ')
		ret->text.count--;
}
