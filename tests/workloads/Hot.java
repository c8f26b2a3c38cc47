// Hot MILLISECONDS: spends that much CPU time in one method.
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Hot {
	static long sink;

	static long hot(long seed, int[] rounds, String unused) {
		for (int i = 0; i < rounds[0]; i++)
			seed = seed * 6364136223846793005L + (seed >>> 29); // the hot line
		return seed;
	}

	public static void main(String[] words) {
		ThreadMXBean threads = ManagementFactory.getThreadMXBean();
		long end = threads.getCurrentThreadCpuTime() + Long.parseLong(words[0]) * 1000000;

		while (threads.getCurrentThreadCpuTime() < end)
			sink += hot(sink + 1, new int[] { 500000 }, "");
	}
}
