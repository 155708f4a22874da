import com.hazelcast.core.EntryEvent;
import com.hazelcast.core.HazelcastInstance;
import com.hazelcast.map.IMap;
import com.hazelcast.map.QueryCache;
import com.hazelcast.map.listener.EntryAddedListener;
import com.hazelcast.map.listener.EntryRemovedListener;
import com.hazelcast.map.listener.EntryUpdatedListener;
import com.hazelcast.nio.ObjectDataInput;
import com.hazelcast.nio.ObjectDataOutput;
import com.hazelcast.nio.serialization.IdentifiedDataSerializable;
import com.hazelcast.query.Predicate;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/**
 * Writes under a continuous query cache for each account. Values and predicates take the quickest forms that Hazelcast has:
 * serialization by hand, and compiled code with no reflection.
 */
class Orders implements Client.Job, EntryAddedListener<Integer, Orders.Order>, EntryUpdatedListener<Integer, Orders.Order>,
    EntryRemovedListener<Integer, Orders.Order> {
  static final int FACTORY = 1;
  private static final int ORDER = 1, FILTER = 2;
  private static final int ACCOUNTS = 1000, LEAST_QTY = 10;
  private static final long PERIOD_NANOS = 4_000_000;

  private final IMap<Integer, Order> map;
  private final List<QueryCache<Integer, Order>> caches = new ArrayList<>();
  private volatile CountDownLatch unheard;
  private volatile long[] heard; // when, for each write of the round that gives a row
  private volatile long first;

  Orders(HazelcastInstance client) {
    map = client.getMap("orders");
    for (int account = 0; account < ACCOUNTS; account++) {
      caches.add(map.getQueryCache("account-" + account, this, new Filter(account), true));
    }
  }

  private static int qtyOf(long n) {
    return Client.scramble(n) % 100;
  }

  private static boolean shown(long n) {
    return n >= 0 && qtyOf(n) >= LEAST_QTY;
  }

  private CompletionStage<?> write(long n) {
    return map.setAsync(Client.keyOf(n), new Order(Client.keyOf(n) % ACCOUNTS, qtyOf(n), n));
  }

  @Override
  public double round(String name, long from, long to) throws InterruptedException {
    int changes = 0;
    for (long n = from; n < to; n++) {
      changes += shown(n) || shown(n - Client.KEYS) ? 1 : 0;
    }
    unheard = new CountDownLatch(changes);
    heard = new long[(int) (to - from)];
    first = from;
    long began = System.nanoTime();
    if (name.equals("flood")) {
      Client.inFlight(from, to, this::write);
      unheard.await();
      return Client.rateSince(began, to - from);
    }

    CountDownLatch unanswered = new CountDownLatch(heard.length);
    for (int i = 0; i < heard.length; i++) {
      for (long early; (early = began + i * PERIOD_NANOS - System.nanoTime()) > 0; ) {
        LockSupport.parkNanos(early);
      }
      Client.then(write(from + i), unanswered::countDown);
    }
    unanswered.await();
    unheard.await();
    double[] delays = new double[heard.length];
    int count = 0;
    for (int i = 0; i < heard.length; i++) {
      if (shown(from + i)) {
        delays[count++] = (heard[i] - began - i * PERIOD_NANOS) / 1e6;
      }
    }
    Arrays.sort(delays, 0, count);
    return delays[count * 99 / 100];
  }

  @Override
  public void entryAdded(EntryEvent<Integer, Order> event) {
    heard[(int) (event.getValue().number - first)] = System.nanoTime();
    unheard.countDown();
  }

  @Override
  public void entryUpdated(EntryEvent<Integer, Order> event) {
    entryAdded(event);
  }

  @Override
  public void entryRemoved(EntryEvent<Integer, Order> event) {
    unheard.countDown();
  }

  @Override
  public long digest() {
    long sum = 0;
    for (int account = 0; account < ACCOUNTS; account++) {
      for (Map.Entry<Integer, Order> entry : caches.get(account).entrySet()) {
        sum += (account + 1) * (entry.getKey() + entry.getValue().qty + entry.getValue().number);
      }
    }
    return sum;
  }

  static IdentifiedDataSerializable create(int id) {
    return id == ORDER ? new Order(0, 0, 0) : new Filter(0);
  }

  static class Order implements IdentifiedDataSerializable {
    int account, qty;
    long number;

    Order(int account, int qty, long number) {
      this.account = account;
      this.qty = qty;
      this.number = number;
    }

    @Override
    public int getFactoryId() {
      return FACTORY;
    }

    @Override
    public int getClassId() {
      return ORDER;
    }

    @Override
    public void writeData(ObjectDataOutput out) throws IOException {
      out.writeInt(account);
      out.writeInt(qty);
      out.writeLong(number);
    }

    @Override
    public void readData(ObjectDataInput in) throws IOException {
      account = in.readInt();
      qty = in.readInt();
      number = in.readLong();
    }
  }

  static class Filter implements Predicate<Integer, Order>, IdentifiedDataSerializable {
    int account;

    Filter(int account) {
      this.account = account;
    }

    @Override
    public boolean apply(Map.Entry<Integer, Order> entry) {
      Order order = entry.getValue();
      return order.account == account && order.qty >= LEAST_QTY;
    }

    @Override
    public int getFactoryId() {
      return FACTORY;
    }

    @Override
    public int getClassId() {
      return FILTER;
    }

    @Override
    public void writeData(ObjectDataOutput out) throws IOException {
      out.writeInt(account);
    }

    @Override
    public void readData(ObjectDataInput in) throws IOException {
      account = in.readInt();
    }
  }
}
