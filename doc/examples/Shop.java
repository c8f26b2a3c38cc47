/** Stands in for a busy service: it handles one order after another until it is ended. */
public class Shop {
    static final int[] ITEMS = java.util.stream.IntStream.range(0, 2000).toArray();
    static String lastReply;

    static int findPrice(int item) {
        for (int i = 0; i < ITEMS.length; i++)
            if (ITEMS[i] == item)
                return i % 50 + 1;
        throw new IllegalArgumentException("no such item");
    }

    static String render(int order, int total) {
        return "order " + order + ": " + total;
    }

    static String handle(int order) {
        int total = 0;
        for (int line = 0; line < 3; line++)
            total += findPrice((order + 397 * line) % ITEMS.length);
        return render(order, total);
    }

    public static void main(String[] arguments) {
        for (int order = 0;; order = (order + 1) % 1000000)
            lastReply = handle(order);
    }
}
