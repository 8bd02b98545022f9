import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;

/**
 * Runs one main class after another, so that all but the first runs are of compiled code. A line
 * of input is a class and its arguments, between tabs. The line "done" follows each run's output.
 */
public final class Repeat {
    public static void main(String[] unused) throws Exception {
        // A tool that fails leaves its clients' threads running.
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;) {
            String[] words = line.split("\t");
            Object arguments = Arrays.copyOfRange(words, 1, words.length);
            Class.forName(words[0]).getMethod("main", String[].class).invoke(null, arguments);
            System.out.println("done");
        }
    }
}
