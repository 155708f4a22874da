import com.hazelcast.client.HazelcastClient;
import com.hazelcast.client.config.ClientConfig;
import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.internal.util.ConcurrencyUtil;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CountDownLatch;
import java.util.function.LongFunction;

/**
 * The twin of the Go side in hazelcast_test.go. Its arguments are a job and the members' addresses. Each line of input is a
 * round, as "put 0 1000", and is answered with a figure and a digest.
 */
public class Client {
  static final int IN_FLIGHT = 64;
  static final int KEYS = 1 << 14;

  interface Job {
    double round(String name, long from, long to) throws InterruptedException;

    long digest();
  }

  static int keyOf(long n) {
    return (int) (n * 40503 % KEYS);
  }

  static int scramble(long n) {
    return (int) (n * 2654435761L >> 16 & 0xffff);
  }

  public static void main(String[] args) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> fail(failure));
    // Every asynchronous call ends on this executor, which on a machine with two cores would start a thread each time.
    ConcurrencyUtil.setDefaultAsyncExecutor(Runnable::run);
    ClientConfig config = new ClientConfig();
    config.getNetworkConfig().setAddresses(List.of(args).subList(1, args.length));
    config.getNetworkConfig().getAutoDetectionConfig().setEnabled(false);
    config.getNetworkConfig().getCloudConfig().setEnabled(false);
    config.getMetricsConfig().setEnabled(false);
    config.getSerializationConfig().addDataSerializableFactory(Orders.FACTORY, Orders::create);
    HazelcastInstance client = HazelcastClient.newHazelcastClient(config);
    Job job = args[0].equals("items") ? new Items(client) : new Orders(client);

    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = input.readLine()) != null; ) {
      String[] words = line.split(" ");
      double figure = job.round(words[0], Long.parseLong(words[1]), Long.parseLong(words[2]));
      System.out.println(figure + " " + job.digest());
    }
    Runtime.getRuntime().halt(0);
  }

  /** Does the operations of a range. Each answer starts the next on the thread that brought it, so no thread has to be woken. */
  static void inFlight(long from, long to, LongFunction<CompletionStage<?>> operation) throws InterruptedException {
    CountDownLatch chains = new CountDownLatch(IN_FLIGHT);
    for (int i = 0; i < IN_FLIGHT; i++) {
      chain(from + i, to, operation, chains);
    }
    chains.await();
  }

  private static void chain(long n, long to, LongFunction<CompletionStage<?>> operation, CountDownLatch chains) {
    if (n >= to) {
      chains.countDown();
      return;
    }
    then(operation.apply(n), () -> chain(n + IN_FLIGHT, to, operation, chains));
  }

  static void then(CompletionStage<?> operation, Runnable next) {
    operation.whenCompleteAsync((result, failure) -> {
      if (failure != null) {
        fail(failure);
      }
      next.run();
    }, Runnable::run);
  }

  static double rateSince(long began, long operations) {
    return operations * 1e9 / (System.nanoTime() - began);
  }

  private static void fail(Throwable failure) {
    failure.printStackTrace();
    Runtime.getRuntime().halt(1);
  }
}
