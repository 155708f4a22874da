import com.hazelcast.config.Config;
import com.hazelcast.config.JoinConfig;
import com.hazelcast.config.NetworkConfig;
import com.hazelcast.core.Hazelcast;
import com.hazelcast.core.HazelcastInstance;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;

/**
 * A member of a cluster on loopback, in which every member has a copy of everything. Its arguments are its own address and
 * then those of all. It answers each line of input once the cluster is whole.
 */
public class Member {
  public static void main(String[] args) throws Exception {
    List<String> all = List.of(args).subList(1, args.length);
    Config config = new Config();
    config.setProperty("hazelcast.phone.home.enabled", "false");
    config.setProperty("hazelcast.socket.bind.any", "false");
    config.setProperty("hazelcast.wait.seconds.before.join", "0");
    int cores = Runtime.getRuntime().availableProcessors();
    config.setProperty("hazelcast.operation.thread.count", String.valueOf(Math.max(1, cores / all.size())));
    config.getMetricsConfig().setEnabled(false);
    config.getSerializationConfig().addDataSerializableFactory(Orders.FACTORY, Orders::create);
    config.getMapConfig("default").setBackupCount(all.size() - 1).setStatisticsEnabled(false);

    NetworkConfig network = config.getNetworkConfig();
    network.setPort(Integer.parseInt(args[0].split(":")[1])).setPortAutoIncrement(false);
    network.getInterfaces().setEnabled(true).addInterface("127.0.0.1");
    JoinConfig join = network.getJoin();
    join.getMulticastConfig().setEnabled(false);
    join.getAutoDetectionConfig().setEnabled(false);
    join.getTcpIpConfig().setEnabled(true).setMembers(all);

    HazelcastInstance member = Hazelcast.newHazelcastInstance(config);
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
    while (input.readLine() != null) {
      while (member.getCluster().getMembers().size() < all.size()) {
        Thread.sleep(50);
      }
      System.out.println();
    }
    Runtime.getRuntime().halt(0); // a graceful end would first move its partitions
  }
}
