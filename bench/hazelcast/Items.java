import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.map.IMap;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicLong;

/** Gets and puts of 2 KB. A put is IMap's set, which does not send back the old value. */
class Items implements Client.Job {
  private final byte[][] bodies = new byte[251][2048];
  private final byte[][] written = new byte[Client.KEYS][];
  private final AtomicLong sum = new AtomicLong();
  private final IMap<Integer, byte[]> map;

  Items(HazelcastInstance client) {
    map = client.getMap("items");
    for (int i = 0; i < bodies.length; i++) {
      for (int j = 0; j < bodies[i].length; j++) {
        bodies[i][j] = (byte) Client.scramble(i * bodies[i].length + j);
      }
    }
  }

  @Override
  public double round(String name, long from, long to) throws InterruptedException {
    long began = System.nanoTime();
    if (name.equals("put")) {
      Client.inFlight(from, to, n -> map.setAsync(Client.keyOf(n), written[Client.keyOf(n)] = bodies[(int) (n % bodies.length)]));
    } else {
      Client.inFlight(from, to, n -> map.getAsync(Client.keyOf(n)).thenAcceptAsync(body -> check(Client.keyOf(n), body), Runnable::run));
    }
    return Client.rateSince(began, to - from);
  }

  private void check(int key, byte[] body) {
    if (!Arrays.equals(body, written[key])) {
      throw new IllegalStateException("item " + key + " is not as it was put");
    }
    sum.addAndGet(body[key % body.length] & 0xff);
  }

  @Override
  public long digest() {
    return sum.get();
  }
}
