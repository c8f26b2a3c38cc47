/*
 * SPDX-License-Identifier: MIT
 *
 * The JVMTI agent: announces a JVM's compiled methods, stubs and interpreter. It needs nothing but
 * libc, so that a copy works anywhere, and no fault of its own keeps a JVM from starting.
 */
#include <jvmti.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "libopagent/announce.h"
#include "libopagent/java_names.h"

struct compiled {
	jmethodID method;
	jclass holder;
	char *class_signature;
	struct opa_code code;
	const jvmtiAddrLocationMap *map;
	size_t map_length;
};

static void release(jvmtiEnv *jvmti, void *memory)
{
	if (memory)
		(*jvmti)->Deallocate(jvmti, memory);
}

/* The table need not be in order. 0 if it has no line for the location. */
static unsigned line_at(const jvmtiLineNumberEntry *table, jint count, jlocation location)
{
	const jvmtiLineNumberEntry *best = NULL;

	for (jint i = 0; i < count; i++)
		if (table[i].start_location <= location &&
		    (!best || table[i].start_location > best->start_location))
			best = &table[i];
	return best ? (unsigned)best->line_number : 0;
}

/* Returns how many of `ret` it filled: at most one for each entry of the map. */
static size_t find_lines(jvmtiEnv *jvmti, const struct compiled *compiled, const char *path,
			 struct debug_line_info *ret)
{
	jvmtiLineNumberEntry *table;
	jint table_length;
	uintptr_t start = (uintptr_t)compiled->code.runtime_addr;
	size_t count = 0;

	if ((*jvmti)->GetLineNumberTable(jvmti, compiled->method, &table_length, &table))
		return 0;
	/* HotSpot gives the address at which a location's instructions end, whatever its name. */
	for (size_t i = 0; i < compiled->map_length; i++) {
		unsigned line = line_at(table, table_length, compiled->map[i].location);

		if (line && (!count || ret[count - 1].lineno != line))
			ret[count++] = (struct debug_line_info){ start, line, path };
		start = (uintptr_t)compiled->map[i].start_address;
	}
	release(jvmti, table);
	return count;
}

static void announce_with_lines(jvmtiEnv *jvmti, const struct compiled *compiled)
{
	struct debug_line_info *lines = NULL;
	char *file = NULL, *path = NULL;

	if (compiled->map_length && !(*jvmti)->GetSourceFileName(jvmti, compiled->holder, &file)) {
		path = opa_java_source_path(compiled->class_signature, file);
		lines = calloc(compiled->map_length, sizeof(*lines));
	}
	opa_load(&compiled->code, lines,
		 path && lines ? find_lines(jvmti, compiled, path, lines) : 0);
	free(lines);
	free(path);
	release(jvmti, file);
}

/*
 * HotSpot makes an intrinsic for each shape of call through a method handle, and gives all of them
 * one jmethodID, which a constructor of MethodHandle may have too. That id has the name of
 * whichever came first. Only a constructor has bytecode, and so a map.
 */
static char *name_method(const struct compiled *compiled, const char *name, const char *signature)
{
	bool is_intrinsic =
		!strcmp(name, "invokeBasic") || !strncmp(name, "linkTo", strlen("linkTo"));

	if (!strcmp(compiled->class_signature, "Ljava/lang/invoke/MethodHandle;")) {
		if (!compiled->map_length && (is_intrinsic || *name == '<'))
			return strdup("java.lang.invoke.MethodHandle.<intrinsic>(...)");
		if (is_intrinsic)
			return NULL;
	}
	return opa_java_method_name(compiled->class_signature, name, signature);
}

static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID method, jint size, const void *code,
				   jint map_length, const jvmtiAddrLocationMap *map,
				   const void *compile_info)
{
	struct compiled compiled = { .method = method,
				     .code = { "", (uintptr_t)code, code, (uint32_t)size },
				     .map = map,
				     .map_length = map && map_length > 0 ? (size_t)map_length : 0 };
	char *name = NULL, *signature = NULL, *full_name = NULL;

	(void)compile_info;
	if (!(*jvmti)->GetMethodDeclaringClass(jvmti, method, &compiled.holder) &&
	    !(*jvmti)->GetClassSignature(jvmti, compiled.holder, &compiled.class_signature, NULL) &&
	    !(*jvmti)->GetMethodName(jvmti, method, &name, &signature, NULL))
		full_name = name_method(&compiled, name, signature);
	if (full_name) {
		compiled.code.name = full_name;
		announce_with_lines(jvmti, &compiled);
	} else {
		/* It must at least not bear the name of what was there before. */
		opa_load(&compiled.code, NULL, 0);
	}
	free(full_name);
	release(jvmti, signature);
	release(jvmti, name);
	release(jvmti, compiled.class_signature);
}

static void JNICALL on_method_unload(jvmtiEnv *jvmti, jmethodID method, const void *code)
{
	(void)jvmti;
	(void)method;
	opa_unload((uintptr_t)code);
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *code, jint size)
{
	(void)jvmti;
	if (name && size > 0)
		opa_load(&(struct opa_code){ name, (uintptr_t)code, code, (uint32_t)size }, NULL,
			 0);
}

/* Methods that were compiled while the JVM was starting had no event. */
static void JNICALL on_started(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
	(void)jni;
	(void)thread;
	(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

static bool subscribe(jvmtiEnv *jvmti)
{
	static const jvmtiEvent events[] = { JVMTI_EVENT_VM_INIT,
					     JVMTI_EVENT_DYNAMIC_CODE_GENERATED,
					     JVMTI_EVENT_COMPILED_METHOD_UNLOAD,
					     JVMTI_EVENT_COMPILED_METHOD_LOAD };
	jvmtiCapabilities needed = { .can_generate_compiled_method_load_events = 1 };
	jvmtiCapabilities for_lines = { .can_get_source_file_name = 1, .can_get_line_numbers = 1 };
	jvmtiEventCallbacks callbacks = { .VMInit = on_started,
					  .CompiledMethodLoad = on_method_load,
					  .CompiledMethodUnload = on_method_unload,
					  .DynamicCodeGenerated = on_stub };

	(*jvmti)->AddCapabilities(jvmti, &for_lines);
	if ((*jvmti)->AddCapabilities(jvmti, &needed) ||
	    (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof(callbacks)))
		return false;
	for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++)
		if ((*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL))
			return false;
	return true;
}

/* Returns NULL, or why it could not. `ret` stays NULL if the agent was already at work. */
static const char *start(JavaVM *vm, jvmtiEnv **ret)
{
	static atomic_bool is_started;

	if (is_started)
		return NULL;

	int failure = opa_begin();

	if (failure)
		return strerror(failure);
	if ((*vm)->GetEnv(vm, (void **)ret, JVMTI_VERSION_1_0) != JNI_OK || !subscribe(*ret))
		return "this JVM does not report compiled code";
	is_started = true;
	return NULL;
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
	jvmtiEnv *jvmti = NULL;
	const char *failure = start(vm, &jvmti);

	(void)options;
	(void)reserved;
	if (failure)
		fprintf(stderr,
			"jvmti_oprofile: cannot write a jitdump, so it announces no code: %s\n",
			failure);
	return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
	jvmtiEnv *jvmti = NULL;

	(void)options;
	(void)reserved;
	if (start(vm, &jvmti))
		return JNI_ERR;
	if (jvmti) {
		(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
		(*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
	}
	return JNI_OK;
}
