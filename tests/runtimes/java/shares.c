/* The native half of Shares.java. */
#include <jni.h>

static __attribute__((noinline)) long works_in_c(int rounds)
{
	volatile unsigned long sum = 0;

	for (int i = 0; i < rounds; i++)
		sum = sum * 3 + 1;
	return (long)sum;
}

JNIEXPORT jlong JNICALL Java_Shares_throughC(JNIEnv *jni, jclass class, jint rounds);

JNIEXPORT jlong JNICALL Java_Shares_throughC(JNIEnv *jni, jclass class, jint rounds)
{
	jmethodID method = (*jni)->GetStaticMethodID(jni, class, "calledBack", "(J)J");

	return (*jni)->CallStaticLongMethod(jni, class, method, (jlong)works_in_c(rounds)) + 1;
}
