package bench;

import java.util.Map;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.WriteBufferManager;

/** Gives all stores one block cache that their memtables count against. The default Bloom filters stay. */
public final class BoundedRocksDb implements RocksDBConfigSetter {
  private static Cache cache;
  private static WriteBufferManager memtables;

  static void limit(long bytes) {
    RocksDB.loadLibrary();
    cache = new LRUCache(bytes, 0, false, 0.2);
    memtables = new WriteBufferManager(bytes / 2, cache);
  }

  static void release() {
    memtables.close();
    cache.close();
  }

  @Override
  public void setConfig(String store, Options options, Map<String, Object> settings) {
    BlockBasedTableConfig table = (BlockBasedTableConfig) options.tableFormatConfig();
    table.setBlockCache(cache);
    table.setCacheIndexAndFilterBlocks(true);
    table.setCacheIndexAndFilterBlocksWithHighPriority(true);
    table.setPinL0FilterAndIndexBlocksInCache(true);
    options.setTableFormatConfig(table);
    options.setWriteBufferManager(memtables);
  }

  @Override
  public void close(String store, Options options) {
    // The cache is shared, so it outlives each store.
  }
}
