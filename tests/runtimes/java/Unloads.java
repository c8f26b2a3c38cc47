// Unloads COUNT: makes that many classes which differ only in their names, has each compiled and
// run, and unloads it, so that the next gets its addresses. Each runs in a thread of its own name.
import java.nio.charset.StandardCharsets;

public class Unloads extends ClassLoader {
	public static class Copy0000 implements Runnable {
		static long sink;

		static long spin(long seed) {
			for (long i = 0; i < 20000; i++)
				seed = seed * 31 + (seed >>> 7);
			return seed;
		}

		public void run() {
			for (int i = 0; i < 500; i++)
				sink += spin(sink);
		}
	}

	static void runCopy(String model, String name) throws Exception {
		byte[] bytes = model.replace("Copy0000", name).getBytes(StandardCharsets.ISO_8859_1);
		Class<?> copy = new Unloads().defineClass(null, bytes, 0, bytes.length);
		Thread thread = new Thread((Runnable)copy.getConstructor().newInstance(), name);

		thread.start();
		thread.join();
	}

	public static void main(String[] words) throws Exception {
		byte[] model = Unloads.class.getResourceAsStream("Unloads$Copy0000.class").readAllBytes();

		for (int i = 1; i <= Integer.parseInt(words[0]); i++) {
			runCopy(new String(model, StandardCharsets.ISO_8859_1),
				"Copy".concat(Integer.toString(10000 + i).substring(1)));
			System.gc();
		}
	}
}
