package com.github.heddledb;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Properties;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A process of the binary that HEDDLE_BINARY names. */
final class Server implements AutoCloseable {
  private final Process process;
  private final String address;

  Server(String... flags) throws IOException {
    String binary = Objects.requireNonNull(System.getenv("HEDDLE_BINARY"), "set HEDDLE_BINARY to the path of heddle");
    List<String> command = new ArrayList<>(List.of(binary, "serve", "--memory", "--listen=127.0.0.1:0", "--http=127.0.0.1:0"));
    command.addAll(List.of(flags));
    process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.DISCARD).start();
    Matcher ready = Pattern.compile("sql=(\\S+)").matcher(String.valueOf(process.inputReader().readLine()));
    if (!ready.find()) {
      throw new IOException(command + " did not start");
    }
    address = ready.group(1);
  }

  static Endpoints endpoints(Server... servers) {
    List<String> addresses = List.of(servers).stream().map(server -> server.address).toList();
    return new Endpoints(addresses, Endpoints.Policy.STICKY, new Properties());
  }

  void kill() {
    process.destroyForcibly().onExit().join();
  }

  @Override
  public void close() {
    kill();
  }
}
