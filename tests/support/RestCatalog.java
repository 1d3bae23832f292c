package org.apache.iceberg.rest;

import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.catalog.Catalog;
import org.apache.iceberg.rest.requests.CreateTableRequest;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/**
 * Iceberg's own REST catalog, on loopback. Like Nessie and S3 Tables it sets gc.enabled=false, and
 * like Glue and S3 Tables it stages no creation.
 */
public class RestCatalog {
  public static void main(String[] arguments) throws Exception {
    Path folder = Path.of(arguments[0]);
    Map<String, String> settings = Map.of(
        "type", "jdbc",
        "uri", "jdbc:sqlite:" + folder.resolve("catalog.db"),
        "clients", "1",
        "jdbc.schema-version", "V1",
        "warehouse", folder.resolve("tables").toString(),
        "table-override.gc.enabled", "false");
    Catalog tables = CatalogUtil.buildIcebergCatalog("lake", settings, new Configuration());
    RESTCatalogAdapter adapter = new RESTCatalogAdapter(tables) {
      @Override
      public <T extends RESTResponse> T handleRequest(
          Route route, Map<String, String> variables, Object body, Class<T> response) {
        if (body instanceof CreateTableRequest request && request.stageCreate()) {
          throw new IllegalArgumentException("Stage-create is not supported.");
        }
        return super.handleRequest(route, variables, body, response);
      }
    };
    ServletContextHandler handler = new ServletContextHandler();
    handler.addServlet(new ServletHolder(new RESTCatalogServlet(adapter)), "/*");
    Server server = new Server(new InetSocketAddress("127.0.0.1", 0));
    server.setHandler(handler);
    server.start();
    Files.writeString(folder.resolve("starting"), "" + server.getURI().getPort());
    Files.move(folder.resolve("starting"), folder.resolve("port"));
    server.join();
  }
}
