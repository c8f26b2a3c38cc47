/*
 * Where HotSpot keeps things. libjvm.so exports tables of its own fields and types for debuggers
 * (vmStructs.cpp). They hold pointers, so they are read from the process and not from the file.
 */
#ifndef OPD_FRAMES_RUNTIME_HOTSPOT_LAYOUT_H
#define OPD_FRAMES_RUNTIME_HOTSPOT_LAYOUT_H

#include "daemon/frames/runtime/runtime.h"

/*
 * Each is our name, the type, the field, and the first and last release that must have it. The
 * value is an offset, the address of a static field, or with no field the size of the type.
 */
#define OPD_JVM_FIELDS(X)                                                          \
	X(major_version, "Abstract_VM_Version", "_vm_major_version", 11, 25)       \
	X(call_stub_return, "StubRoutines", "_call_stub_return_address", 11, 25)   \
	X(heaps, "CodeCache", "_heaps", 11, 25)                                    \
	X(array_data, "GrowableArray<int>", "_data", 11, 25)                       \
	X(heap_memory, "CodeHeap", "_memory", 11, 25)                              \
	X(heap_segment_map, "CodeHeap", "_segmap", 11, 25)                         \
	X(heap_segment_shift, "CodeHeap", "_log2_segment_size", 11, 25)            \
	X(space_start, "VirtualSpace", "_low_boundary", 11, 25)                    \
	X(space_end, "VirtualSpace", "_high_boundary", 11, 25)                     \
	X(block_used, "HeapBlock::Header", "_used", 11, 25)                        \
	X(sizeof_block, "HeapBlock", "", 11, 25)                                   \
	X(blob_name, "CodeBlob", "_name", 11, 25)                                  \
	X(blob_size, "CodeBlob", "_size", 11, 25)                                  \
	X(blob_frame_words, "CodeBlob", "_frame_size", 11, 25)                     \
	X(blob_frame_complete, "CodeBlob", "_frame_complete_offset", 11, 25)       \
	X(blob_code_begin, "CodeBlob", "_code_begin", 11, 21)                      \
	X(blob_code_offset, "CodeBlob", "_code_offset", 25, 25)                    \
	X(blob_mutable, "CodeBlob", "_mutable_data", 25, 25)                       \
	X(blob_mutable_size, "CodeBlob", "_mutable_data_size", 25, 25)             \
	X(blob_relocation_size, "CodeBlob", "_relocation_size", 25, 25)            \
	X(sizeof_nmethod, "nmethod", "", 11, 25)                                   \
	X(compile_id, "nmethod", "_compile_id", 11, 25)                            \
	X(original_pc_offset, "nmethod", "_orig_pc_offset", 11, 25)                \
	X(places_offset, "nmethod", "_scopes_pcs_offset", 11, 25)                  \
	X(dependencies_offset, "nmethod", "_dependencies_offset", 11, 21)          \
	X(metadata_offset, "nmethod", "_metadata_offset", 11, 21)                  \
	X(compiled_method, "CompiledMethod", "_method", 11, 21)                    \
	X(scopes_begin, "CompiledMethod", "_scopes_data_begin", 11, 21)            \
	X(deopt_begin, "CompiledMethod", "_deopt_handler_begin", 11, 21)           \
	X(deopt_handle_begin, "CompiledMethod", "_deopt_mh_handler_begin", 11, 21) \
	X(nmethod_method, "nmethod", "_method", 25, 25)                            \
	X(scopes_offset, "nmethod", "_scopes_data_offset", 25, 25)                 \
	X(deopt_offset, "nmethod", "_deopt_handler_offset", 25, 25)                \
	X(deopt_handle_offset, "nmethod", "_deopt_mh_handler_offset", 25, 25)      \
	X(immutable, "nmethod", "_immutable_data", 25, 25)                         \
	X(immutable_size, "nmethod", "_immutable_data_size", 25, 25)               \
	X(sizeof_place, "PcDesc", "", 11, 25)                                      \
	X(place_pc, "PcDesc", "_pc_offset", 11, 25)                                \
	X(place_scope, "PcDesc", "_scope_decode_offset", 11, 25)                   \
	X(interpreter, "AbstractInterpreter", "_code", 11, 25)                     \
	X(queue_buffer, "StubQueue", "_stub_buffer", 11, 25)                       \
	X(queue_end, "StubQueue", "_queue_end", 11, 25)                            \
	X(codelet_size, "InterpreterCodelet", "_size", 11, 25)                     \
	X(codelet_description, "InterpreterCodelet", "_description", 11, 25)       \
	X(method_const, "Method", "_constMethod", 11, 25)                          \
	X(sizeof_const_method, "ConstMethod", "", 11, 25)                          \
	X(const_pool, "ConstMethod", "_constants", 11, 25)                         \
	X(const_words, "ConstMethod", "_constMethod_size", 11, 25)                 \
	X(const_flags, "ConstMethod", "_flags", 11, 17)                            \
	X(const_flag_bits, "ConstMethod", "_flags._flags", 21, 25)                 \
	X(const_code_size, "ConstMethod", "_code_size", 11, 25)                    \
	X(const_locals, "ConstMethod", "_max_locals", 11, 25)                      \
	X(const_name, "ConstMethod", "_name_index", 11, 25)                        \
	X(const_signature, "ConstMethod", "_signature_index", 11, 25)              \
	X(sizeof_pool, "ConstantPool", "", 11, 25)                                 \
	X(pool_tags, "ConstantPool", "_tags", 11, 25)                              \
	X(pool_holder, "ConstantPool", "_pool_holder", 11, 25)                     \
	X(pool_length, "ConstantPool", "_length", 11, 25)                          \
	X(pool_source_file, "ConstantPool", "_source_file_name_index", 17, 25)     \
	X(class_source_file, "InstanceKlass", "_source_file_name_index", 11, 11)   \
	X(class_name, "Klass", "_name", 11, 25)                                    \
	X(tags_data, "Array<u1>", "_data", 11, 25)                                 \
	X(symbol_length, "Symbol", "_length", 11, 25)                              \
	X(symbol_body, "Symbol", "_body", 11, 25)                                  \
	X(object_heap, "Universe", "_collectedHeap", 11, 25)                       \
	X(total_collections, "CollectedHeap", "_total_collections", 11, 25)        \
	X(counters_start, "PerfMemory", "_start", 11, 25)                          \
	X(counters_top, "PerfMemory", "_top", 11, 25)

struct opd_jvm_layout {
#define OPD_JVM_MEMBER(name, ...) uint64_t name;
	OPD_JVM_FIELDS(OPD_JVM_MEMBER)
#undef OPD_JVM_MEMBER
	uint32_t release; /* such as 21 */
};

/* The link addresses of the variables that describe one of the tables. */
struct opd_jvm_table_symbols {
	uint64_t entries, stride, type_name, value;
	uint64_t field_name, is_static, address; /* 0 for the table of types */
};

struct opd_jvm_symbols {
	struct opd_jvm_table_symbols fields, types;
	uint64_t stub_list; /* StubCodeDesc::_list; 0 if the file is stripped */
};

bool opd_jvm_find_symbols(struct opd_exports *file, struct opd_jvm_symbols *ret);
/* Returns 0, or the OP_SCRIPT_ counter that says why the JVM cannot be read, or not yet. */
enum op_counter opd_jvm_read_layout(struct opd_vm *vm, struct opd_jvm_layout *ret);

#endif
