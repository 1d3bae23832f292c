import java.io.File;
import java.io.FileOutputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.server.MiniYARNCluster;

/** Runs HDFS and YARN in a folder, with a home for one user, until it is killed. */
public class MiniCluster {
  public static void main(String[] arguments) throws Exception {
    // Hadoop's threads would keep a cluster that failed to start alive.
    Thread.currentThread().setUncaughtExceptionHandler((thread, error) -> {
      error.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    String folder = arguments[0], user = arguments[1];
    Configuration conf = new YarnConfiguration();
    conf.set("dfs.replication", "1");
    conf.set("yarn.resourcemanager.hostname", "127.0.0.1");
    conf.set("yarn.resourcemanager.bind-host", "127.0.0.1");
    conf.set("yarn.nodemanager.hostname", "127.0.0.1");
    conf.set("yarn.nodemanager.bind-host", "127.0.0.1");
    conf.set("yarn.nodemanager.disk-health-checker.enable", "false");
    conf.set("yarn.minicluster.yarn.nodemanager.resource.memory-mb", "8192");
    conf.set("yarn.scheduler.capacity.maximum-am-resource-percent", "1");
    conf.set("yarn.scheduler.capacity.root.queues", "default");
    conf.set("yarn.scheduler.capacity.root.default.capacity", "100");

    FileSystem files = new MiniDFSCluster.Builder(conf, new File(folder, "hdfs")).build().getFileSystem();
    Path home = new Path("/user/" + user);
    files.mkdirs(home);
    files.setOwner(home, user, user);

    MiniYARNCluster yarn = new MiniYARNCluster("yarn", 1, 1, 1);
    yarn.init(conf);
    yarn.start();
    yarn.waitForNodeManagersToConnect(60_000);

    Configuration client = new Configuration(false);
    client.set("fs.defaultFS", files.getUri().toString());
    client.set("dfs.replication", "1");
    for (String key : new String[] {"address", "scheduler.address", "webapp.address"}) {
      client.set("yarn.resourcemanager." + key, yarn.getConfig().get("yarn.resourcemanager." + key));
    }
    try (FileOutputStream file = new FileOutputStream(folder + "/conf/core-site.xml")) {
      client.writeXml(file);
    }
    java.nio.file.Files.copy(
        new File(folder, "conf/core-site.xml").toPath(), new File(folder, "conf/yarn-site.xml").toPath());
    new File(folder, "ready").createNewFile();
    Thread.sleep(Long.MAX_VALUE);
  }
}
