// Hot MILLISECONDS [hot|clock] [FILE]: spends that much CPU time in one method, or in reading the
// clock. With FILE, it prints "ready" and runs until the file exists.
import java.io.File;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

public class Hot {
	static long sink;

	static long hot(long seed, int[] rounds, String unused) {
		for (int i = 0; i < rounds[0]; i++)
			seed = seed * 6364136223846793005L + (seed >>> 29); // the hot line
		return seed;
	}

	static long clock() {
		long sum = 0;
		for (int i = 0; i < 20000; i++)
			sum += System.currentTimeMillis();
		return sum;
	}

	static void step(boolean readsClock) {
		sink += readsClock ? clock() : hot(sink + 1, new int[] { 500000 }, "");
	}

	public static void main(String[] words) {
		ThreadMXBean threads = ManagementFactory.getThreadMXBean();
		long end = threads.getCurrentThreadCpuTime() + Long.parseLong(words[0]) * 1000000;
		File stop = words.length > 2 ? new File(words[2]) : null;

		if (stop != null)
			System.out.println("ready");
		while (threads.getCurrentThreadCpuTime() < end && (stop == null || !stop.exists()))
			step(words.length > 1 && words[1].equals("clock"));
		System.out.println("done ".concat(System.getProperty("mine", "")).trim());
	}
}
