// Shares MILLISECONDS [FILE]: divides its time among methods of several kinds, for that long or
// until FILE exists. It then prints each one's percentage of the CPU time, by its own clock.
import java.io.File;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Arrays;
import java.util.function.LongUnaryOperator;

public class Shares {
	static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
	static final String[] NAMES = { "compiled", "interpreted", "inlines", "copies", "callsC" };
	static final int[] FROM = new int[4096];
	static long sink;

	// It works in C, and then calls calledBack().
	static native long throughC(int rounds);

	static long compiled(long seed, int[] rounds, String unused) {
		for (int i = 0; i < rounds[0]; i++)
			seed = seed * 6364136223846793005L + (seed >>> 29); // in compiled
		return seed;
	}

	// The tests forbid the JVM to compile it.
	static long interpreted(long seed) {
		for (int i = 0; i < 40000; i++)
			seed = seed * 31 + (seed >>> 7); // in interpreted
		return seed;
	}

	static long inlined(long seed) {
		for (long i = 0; i < 300; i++)
			seed = seed * 31 + (seed >>> 7); // in inlined
		return seed;
	}

	static long inlines(long seed) {
		for (int i = 0; i < 2000; i++)
			seed = inlined(seed); // calls inlined
		return seed;
	}

	// It allocates for itself: fresh pages can be slow, and the clock counts them as its time.
	static long copies(int[] from) {
		int[] to = new int[from.length];

		for (int i = 0; i < 1500; i++)
			System.arraycopy(from, i & 7, to, 0, 4000 + (i & 63));
		return to[0];
	}

	static long calledBack(long seed) {
		return compiled(seed, new int[] { 200000 }, "");
	}

	static long callsC() {
		LongUnaryOperator lambda = seed -> seed + throughC(300000);
		return lambda.applyAsLong(sink);
	}

	static long work(int kind) {
		switch (kind) {
		case 0:
			return compiled(sink, new int[] { 900000 }, "");
		case 1:
			return interpreted(sink);
		case 2:
			return inlines(sink);
		case 3:
			return copies(FROM);
		default:
			return callsC();
		}
	}

	public static void main(String[] words) {
		long[] spent = new long[NAMES.length];
		long last = THREADS.getCurrentThreadCpuTime();
		long end = last + Long.parseLong(words[0]) * 1000000;
		File stop = new File(words.length > 1 ? words[1] : "/nonexistent");

		System.loadLibrary("shares");
		for (int round = 0; last < end && !stop.exists(); round++) {
			if (round == 60) {
				System.out.println("ready");
				Arrays.fill(spent, 0);
			}
			for (int kind = 0; kind < NAMES.length; kind++) {
				sink += work(kind);
				long now = THREADS.getCurrentThreadCpuTime();
				spent[kind] += now - last;
				last = now;
			}
		}

		long all = 0;

		for (long part : spent)
			all += part;
		for (int kind = 0; kind < NAMES.length; kind++) {
			System.out.print(NAMES[kind].concat(" "));
			System.out.println(100.0 * spent[kind] / all);
		}
	}
}
