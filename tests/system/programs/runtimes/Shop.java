// SPDX-License-Identifier: Apache-2.0

/** Warms up and holds, so that the test can ask for a perf map; then works until it is told. */
public class Shop {
    static long sum = 3;

    static void total() {
        long value = sum;
        for (int i = 0; i < 5000; i++) value = value * value + 1;
        sum = value;
    }

    static void checkout() {
        for (int i = 0; i < 50000; i++) total();
    }

    public static void main(String[] arguments) throws Exception {
        do {
            checkout();
            System.out.print("held\n");
        } while (System.in.read() >= 0);
    }
}
