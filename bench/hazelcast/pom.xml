<!-- Names the jar that the sources here run against. Hazelcast is no part of Heddle. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>heddle.bench</groupId>
  <artifactId>hazelcast-peer</artifactId>
  <version>0</version>
  <dependencies>
    <dependency>
      <groupId>com.hazelcast</groupId>
      <artifactId>hazelcast</artifactId>
      <version>5.7.0</version>
    </dependency>
  </dependencies>
</project>
