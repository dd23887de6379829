/* SPDX-License-Identifier: Apache-2.0 */
#include "daemon/unwind/kernel.h"

#include <elf.h>
#include <fcntl.h>

#include "common/clock.h"
#include "common/io.h"
#include "common/text.h"
#include "daemon/unwind/answers.h"

#define MAX_PROGRAMS 65536
#define MODULE_CHECK_PAUSE_NS NS_PER_SEC

/* kallsyms gives no sizes, so beyond this a generated program does not lend its name. */
#define MAX_LISTED_PROGRAM_BYTES (256 * KIB)

static const struct {
	const char *name; /* a final '_' stands for any ending */
	enum kernel_trait trait;
} traits[] = {
	{ "asm_sysvec_", KERNEL_INTERRUPT },
	{ "asm_common_interrupt", KERNEL_INTERRUPT },
	{ "fred_entry_from_kernel", KERNEL_INTERRUPT },
	{ "el1h_64_irq", KERNEL_INTERRUPT },
	{ "el1_irq", KERNEL_INTERRUPT },
	{ "__do_softirq", KERNEL_INTERRUPT },
	{ "handle_softirqs", KERNEL_INTERRUPT },
	{ "do_idle", KERNEL_IDLE },
	{ "cpu_startup_entry", KERNEL_IDLE },
	{ "bprm_execve", KERNEL_EXEC },
	{ "load_elf_binary", KERNEL_EXEC },
	{ "do_exit", KERNEL_EXIT },
};

static uint32_t traits_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(traits); i++) {
		size_t length = strlen(traits[i].name);

		/* The compiler adds endings such as ".part.0". */
		if (strncmp(name, traits[i].name, length) == 0 &&
		    (traits[i].name[length - 1] == '_' || !name[length] || name[length] == '.'))
			return traits[i].trait;
	}
	return 0;
}

static void read_build_id(char ret[static 2 * RESOLVER_MAX_BUILD_ID_BYTES + 1])
{
	CLEANUP_ARRAY struct buffer bytes = { 0 };
	Elf64_Nhdr note;

	ret[0] = '\0';
	if (io_read_file(AT_FDCWD, "/sys/kernel/notes", MIB, &bytes) < 0)
		return;
	for (struct cursor notes = cursor_make(bytes.items, bytes.n);
	     cursor_copy(&notes, &note, sizeof(note));) {
		const char *name = cursor_take(&notes, roundup((uint64_t)note.n_namesz, 4));
		const uint8_t *id = cursor_take(&notes, roundup((uint64_t)note.n_descsz, 4));

		if (id && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
			text_hex(id, MIN(note.n_descsz, RESOLVER_MAX_BUILD_ID_BYTES), ret);
	}
}

/* Keeps the atlases that there are if there is no memory for new ones. */
static void renew_atlas(struct kernel *kernel, struct atlas **atlas, const char *build_id)
{
	struct atlas *empty = atlas_new(&(struct profile_file){
		.path = PROFILE_KERNEL, .build_id = build_id, .kind = FILE_KERNEL });

	if (!empty)
		return;
	agents_retire(kernel->agents, atlas);
	*atlas = empty;
}

static void forget_extra(struct kernel *kernel)
{
	if (kernel->extra_atlas->n_spans > 0)
		renew_atlas(kernel, &kernel->extra_atlas, kernel->atlas->dso->file.build_id);
}

int kernel_init(struct kernel *kernel, struct agents *agents, bool is_live, struct error *err)
{
	char build_id[2 * RESOLVER_MAX_BUILD_ID_BYTES + 1] = "";

	*kernel = (struct kernel){ .agents = agents, .is_live = is_live };
	if (is_live) {
		read_build_id(build_id);
		(void)kallsyms_read_modules(&kernel->kallsyms, "/proc/modules");
		(void)kallsyms_read(&kernel->kallsyms, "/proc/kallsyms");
	}
	renew_atlas(kernel, &kernel->atlas, build_id);
	renew_atlas(kernel, &kernel->extra_atlas, build_id);
	return kernel->atlas && kernel->extra_atlas ? 0 : error_no_memory(err);
}

void kernel_deinit(struct kernel *kernel)
{
	ARRAY_FOREACH(program, &kernel->programs)
		free(program->name);
	array_deinit(&kernel->programs);
	kallsyms_deinit(&kernel->kallsyms);
	atlas_free(kernel->atlas);
	atlas_free(kernel->extra_atlas);
}

/* The number of programs that start at or before the address. */
static size_t count_programs_up_to(const struct kernel *kernel, uint64_t address)
{
	return array_count_while(&kernel->programs, program, program->start <= address);
}

static void track_program(struct kernel *kernel, const struct record *record)
{
	uint64_t start = record->ksymbol.start;
	const struct kernel_symbol *listed = kallsyms_find(&kernel->kallsyms, start);
	bool is_removed = record->ksymbol.is_removed;
	struct kernel_program program = {
		.start = start,
		.end = start + (is_removed ? 0 : record->ksymbol.size_bytes),
	};

	if (start == 0 || array_reserve(&kernel->programs, 1) < 0)
		return;
	forget_extra(kernel);

	/* It replaces all that start within it. */
	struct kernel_program *items = kernel->programs.items;
	size_t first = count_programs_up_to(kernel, start - 1);
	size_t last = count_programs_up_to(kernel, MAX(program.end - 1, start));
	size_t n_added = kernel->programs.n - (last - first) < MAX_PROGRAMS &&
	                 (is_removed ? listed && listed->start == start
	                             : (program.name = strdup(record->ksymbol.name)) != NULL);

	for (size_t i = first; i < last; i++)
		free(items[i].name);
	memmove(items + first + n_added, items + last,
	        (kernel->programs.n - last) * sizeof(*items));
	if (n_added)
		items[first] = program;
	kernel->programs.n += n_added - (last - first);
}

/* The offset of this mapping is the address that _text had. */
static void track_recorded_kernel(struct kernel *kernel, const struct record_mmap *mmap)
{
	const char *recorded_id = mmap->build_id ? mmap->build_id : "";
	char running_id[2 * RESOLVER_MAX_BUILD_ID_BYTES + 1];

	if (strcmp(mmap->path, PROFILE_KERNEL) != 0 || kernel->recorded_end != 0)
		return;
	renew_atlas(kernel, &kernel->atlas, recorded_id);
	renew_atlas(kernel, &kernel->extra_atlas, recorded_id);
	kernel->recorded_start = mmap->offset;
	kernel->recorded_end = MAX(mmap->start + mmap->size_bytes, mmap->offset);

	read_build_id(running_id);
	if (mmap->offset == 0 || !build_ids_agree(recorded_id, running_id) ||
	    kallsyms_read(&kernel->kallsyms, "/proc/kallsyms") < 0)
		return;

	const struct kallsyms *kallsyms = &kernel->kallsyms;
	kernel->shift = (kallsyms->image_start ? kallsyms->image_start : kallsyms->text_start) -
	                mmap->offset;
}

void kernel_track(struct kernel *kernel, const struct record *record)
{
	if (record->type == RECORD_KSYMBOL)
		track_program(kernel, record);
	else if (record->type == RECORD_MMAP)
		track_recorded_kernel(kernel, &record->mmap);
}

/* What is known of the code at an address. */
struct code {
	const char *dso;  /* NULL for the kernel itself */
	const char *name; /* or NULL */
	uint64_t base;    /* where its addresses count from; 0 if they cannot be told */
	uint64_t start;   /* the addresses for which all this holds; both 0 for just the one */
	uint64_t end;
};

static struct site add_site(struct atlas *atlas, uint64_t address, struct code code)
{
	const struct profile_file file = { .path = code.dso, .build_id = "", .kind = FILE_KERNEL };
	const struct dso *dso = code.dso ? atlas_dso(atlas, &file) : atlas->dso;
	struct function *function = atlas_function(atlas, dso, code.name ?: PROFILE_UNKNOWN);
	const struct span span = {
		.start = code.end ? code.start : address,
		.end = code.end ?: address + 1,
		.to_address = -code.base,
		.has_addresses = code.base != 0,
		.rule = atlas->unknown.rule,
		.function = function,
	};
	struct site site = atlas_unknown(atlas);

	if (function && span.end > address && atlas_add_span(atlas, address, &span) == 0) {
		function->traits = traits_of(function->name);
		(void)atlas_find(atlas, address, &site);
	}
	return site;
}

/* For an address outside the kernel's own text. */
static struct code describe_extra(const struct kernel *kernel, uint64_t address)
{
	const struct kallsyms *kallsyms = &kernel->kallsyms;
	size_t n_programs = count_programs_up_to(kernel, address);
	const struct kernel_program *program =
		n_programs > 0 ? &kernel->programs.items[n_programs - 1] : NULL;

	if (program && address < program->end &&
	    strncmp(program->name, "bpf_", strlen("bpf_")) != 0)
		return (struct code){ .name = program->name };
	if (program && address < program->end)
		return (struct code){ .dso = "[bpf]",
			              .name = program->name,
			              .base = program->start };

	const struct kernel_symbol *symbol =
		kernel->is_live ? kallsyms_find(kallsyms, address) : NULL;
	const struct kernel_module *module = kallsyms_find_module(kallsyms, address);
	const char *listed_in = symbol ? kallsyms_text(kallsyms, symbol->module) : "";
	const char *name = symbol ? kallsyms_text(kallsyms, symbol->name) : NULL;

	if (symbol && strcmp(listed_in, "[bpf]") == 0 &&
	    address - symbol->start < MAX_LISTED_PROGRAM_BYTES &&
	    (!program || program->start < symbol->start))
		return (struct code){ .dso = listed_in, .name = name, .base = symbol->start };
	if (module)
		return (struct code){ .dso = module->name,
			              .name = strcmp(listed_in, module->name) == 0 ? name : NULL,
			              .base = module->start };
	/* The idle task's stack begins in code that is freed after boot, and lies after _etext. */
	if (symbol && !*listed_in && kallsyms_end(kallsyms, symbol) && symbol[1].module == 0)
		return (struct code){ .name = name, .base = kallsyms->text_start };
	return (struct code){ 0 };
}

static struct code describe_own(const struct kernel *kernel, uint64_t address)
{
	const struct kallsyms *kallsyms = &kernel->kallsyms;
	const struct kernel_symbol *symbol = kallsyms_find(kallsyms, address + kernel->shift);
	struct code code = { .base = kallsyms->text_start - kernel->shift };

	if (symbol)
		code.name = kallsyms_text(kallsyms, symbol->name);
	if (symbol && kallsyms_end(kallsyms, symbol)) {
		code.start = symbol->start - kernel->shift;
		code.end = MIN(kallsyms_end(kallsyms, symbol), kallsyms->text_end) - kernel->shift;
	}
	return code;
}

/* No record tells of modules, so look whether they have changed, while they are being sampled. */
static void check_modules(struct kernel *kernel, uint64_t time_ns)
{
	if (!kernel->is_live || time_ns < kernel->next_module_check_ns)
		return;
	kernel->next_module_check_ns = MAX(time_ns, clock_now()) + MODULE_CHECK_PAUSE_NS;
	if (!kallsyms_read_modules(&kernel->kallsyms, "/proc/modules"))
		return;
	(void)kallsyms_read(&kernel->kallsyms, "/proc/kallsyms");
	forget_extra(kernel);
}

struct site kernel_find(struct kernel *kernel, uint64_t address, uint64_t time_ns)
{
	const struct kallsyms *kallsyms = &kernel->kallsyms;
	uint64_t running = address + kernel->shift;
	struct site site;

	if (atlas_find(kernel->atlas, address, &site))
		return site;
	if (running >= kallsyms->text_start && running < kallsyms->text_end)
		return add_site(kernel->atlas, address, describe_own(kernel, address));
	if (!kernel_has_symbols(kernel) && address >= kernel->recorded_start &&
	    address < kernel->recorded_end)
		return add_site(kernel->atlas, address,
		                (struct code){ .base = kernel->recorded_start });

	check_modules(kernel, time_ns);
	if (atlas_find(kernel->extra_atlas, address, &site))
		return site;
	return add_site(kernel->extra_atlas, address, describe_extra(kernel, address));
}

void kernel_tidy(struct kernel *kernel, size_t budget_bytes)
{
	if (atlas_size_bytes(kernel->atlas) + atlas_size_bytes(kernel->extra_atlas) <= budget_bytes)
		return;
	renew_atlas(kernel, &kernel->atlas, kernel->atlas->dso->file.build_id);
	forget_extra(kernel);
}
