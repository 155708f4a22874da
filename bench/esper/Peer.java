import com.espertech.esper.common.client.EventSender;
import com.espertech.esper.common.client.configuration.Configuration;
import com.espertech.esper.compiler.client.CompilerArguments;
import com.espertech.esper.compiler.client.EPCompilerProvider;
import com.espertech.esper.runtime.client.EPEventService;
import com.espertech.esper.runtime.client.EPRuntime;
import com.espertech.esper.runtime.client.EPRuntimeProvider;
import com.espertech.esper.runtime.client.EPStatement;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryType;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;

/**
 * Runs one workload of esper_test.go in Esper, on the same numbers. Its arguments are the name of a source and a file
 * of statements. It answers each line of its input, which is a number of steps, with the seconds that they took and the
 * outputs that they gave. It answers 0 with the bytes that Esper holds.
 */
public final class Peer {
  /** A trade. */
  public record Tick(String getSymbol, double getPrice, int getQty) {}

  /** An inquiry about a payment. */
  public record PayInqRequest(String getCustomerId, String getPaymentId) {}

  /** The answer to an inquiry. */
  public record PayInqAck(String getCustomerId, String getPaymentId, boolean getIsFound) {}

  private final String[] symbols = names("S", 1_000);
  private final String[] customers = names("C", 100_000);
  private final String[] payments = names("P", 1 << 20);
  private long seed = 1;
  private long outputs;

  private static String[] names(String prefix, int count) {
    return IntStream.range(0, count).mapToObj(i -> prefix + i).toArray(String[]::new);
  }

  private int random(int bound) {
    seed = seed * 6364136223846793005L + 1442695040888963407L;
    return (int) ((seed >>> 32) * bound >>> 32);
  }

  private EPEventService start(List<String> statements) throws Exception {
    Configuration configuration = new Configuration();
    for (Class<?> type : List.of(Tick.class, PayInqRequest.class, PayInqAck.class)) {
      configuration.getCommon().addEventType(type);
    }
    // Neither a timer thread nor the ordering of deliveries among threads is of use to one thread.
    configuration.getRuntime().getThreading().setInternalTimerEnabled(false);
    configuration.getRuntime().getThreading().setListenerDispatchPreserveOrder(false);
    configuration.getRuntime().getThreading().setInsertIntoDispatchPreserveOrder(false);
    EPRuntime runtime = EPRuntimeProvider.getDefaultRuntime(configuration);
    runtime.getEventService().advanceTime(0);
    for (int from = 0; from < statements.size(); from += 500) {
      String module = String.join(";\n", statements.subList(from, Math.min(from + 500, statements.size())));
      var compiled = EPCompilerProvider.getCompiler().compile(module, new CompilerArguments(configuration));
      for (EPStatement statement : runtime.getDeploymentService().deploy(compiled).getStatements()) {
        statement.addListener((rows, oldRows, source, within) -> outputs += rows == null ? 0 : rows.length);
      }
    }
    return runtime.getEventService();
  }

  private LongConsumer source(String name, EPEventService events) {
    EventSender ticks = events.getEventSender("Tick");
    EventSender requests = events.getEventSender("PayInqRequest");
    EventSender acks = events.getEventSender("PayInqAck");
    return switch (name) {
      case "ticks" -> step ->
          ticks.sendEvent(new Tick(symbols[random(symbols.length)], random(10_000) / 100.0, 1 + random(1_000)));
      case "answers" -> step -> {
        events.advanceTime(step);
        acks.sendEvent(new PayInqAck(customers[random(customers.length)], payment(step), random(2) == 0));
      };
      case "inquiries" -> step -> {
        events.advanceTime(step);
        requests.sendEvent(new PayInqRequest(customers[0], payment(step)));
        if (random(100) != 0 && step > 100) {
          acks.sendEvent(new PayInqAck(customers[0], payment(step - 100), true));
        }
      };
      default -> throw new IllegalArgumentException("no source is called " + name);
    };
  }

  private String payment(long step) {
    return payments[(int) (step % payments.length)];
  }

  private static long liveBytes() {
    System.gc();
    System.gc();
    return ManagementFactory.getMemoryPoolMXBeans().stream()
        .filter(pool -> pool.getType() == MemoryType.HEAP)
        .mapToLong(pool -> pool.getCollectionUsage().getUsed())
        .sum();
  }

  public static void main(String[] args) throws Exception {
    Peer peer = new Peer();
    List<String> statements = Files.readAllLines(Path.of(args[1]));
    long before = liveBytes();
    LongConsumer source = peer.source(args[0], peer.start(statements));
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    long step = 0;
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      long last = step + Long.parseLong(line);
      if (last == step) {
        System.out.println(liveBytes() - before + " 0");
        continue;
      }
      long began = System.nanoTime();
      for (peer.outputs = 0; step < last; ) {
        source.accept(++step);
      }
      System.out.println((System.nanoTime() - began) / 1e9 + " " + peer.outputs);
    }
  }
}
