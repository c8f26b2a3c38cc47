// Works in virtual threads: one that stays on its carrier, and one that keeps leaving it.
public class Virtual {
	static long sink;

	static long spin(long seed) {
		for (int i = 0; i < 100000; i++)
			seed = seed * 31 + (seed >>> 7);
		return seed;
	}

	static void stays() {
		for (int i = 0; i < 1000; i++)
			sink += spin(sink);
	}

	static void deep(int depth) {
		for (int i = 0; depth == 0 && i < 1000; i++) {
			sink += spin(sink);
			Thread.yield();
		}
		if (depth > 0)
			deep(depth - 1);
	}

	public static void main(String[] words) throws InterruptedException {
		Thread.ofVirtual().start(Virtual::stays).join();
		Thread.ofVirtual().start(() -> deep(200)).join();
	}
}
