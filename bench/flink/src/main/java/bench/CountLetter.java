package bench;

import org.apache.flink.table.functions.ScalarFunction;

/** The user-defined function of Nexmark's q14. */
public final class CountLetter extends ScalarFunction {
  public long eval(String text, String letter) {
    long count = 0;
    for (int at = text.indexOf(letter); at >= 0; at = text.indexOf(letter, at + 1)) {
      count++;
    }
    return count;
  }
}
