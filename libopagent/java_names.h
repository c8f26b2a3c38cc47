/*
 * SPDX-License-Identifier: MIT
 *
 * From the JVM's signatures (JVM specification, 4.3) to what a Java programmer would write.
 * The caller frees each result, which is NULL if memory ran out.
 */
#ifndef OPAGENT_JAVA_NAMES_H
#define OPAGENT_JAVA_NAMES_H

/* Such as "java.util.HashMap.put(Object, Object)". */
char *opa_java_method_name(const char *class_signature, const char *name, const char *signature);
/* Such as "java/util/HashMap.java". */
char *opa_java_source_path(const char *class_signature, const char *file);

#endif
