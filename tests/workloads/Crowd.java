// Crowd THREADS SECONDS: that many threads take turns to sort and to format, with short naps.
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

public class Crowd {
	static volatile int sink;

	static void serve(long end) {
		try {
			while (System.nanoTime() < end) {
				List<String> rows = new ArrayList<>();

				for (int i = 0; i < 2000; i++)
					rows.add(String.format("row %d", i * 7919 % 5003));
				Collections.sort(rows);
				sink = rows.hashCode();
				Thread.sleep(20);
			}
		} catch (InterruptedException stopped) {
			Thread.currentThread().interrupt();
		}
	}

	public static void main(String[] words) {
		long end = System.nanoTime() + Long.parseLong(words[1]) * 1000000000;

		for (int i = 0; i < Integer.parseInt(words[0]); i++)
			new Thread(() -> serve(end)).start();
	}
}
