// Package rocks is the state.Disk of a worker: one RocksDB for all its tasks.
// It is the only package that needs the RocksDB library. A Disk is safe to share.
package rocks

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/linxGnu/grocksdb"

	"github.com/sluice-sql/sluice/worker/state"
)

const (
	bloomBitsPerKey = 10
	maxOpenFiles    = 1024
	keptInfoLogs    = 2
	minMemoryBytes  = 8 << 20
	// A batch of sorted keys looks each part of a filter up once, so fewer parts are quicker.
	metadataBlockBytes = 16 << 10
	// Keys are spread evenly, so each compaction of level 0 rewrites the whole level below it.
	filesPerCompaction = 8
	// A compaction has a buffer of this size for each of its files, outside the budget.
	readaheadBytes = 256 << 10
)

// Disk is an open RocksDB.
type Disk struct {
	db     *grocksdb.DB
	family *grocksdb.ColumnFamilyHandle
	read   *grocksdb.ReadOptions
	write  *grocksdb.WriteOptions
	// release frees what the database was configured with.
	release func()

	mu     sync.Mutex
	closed bool
	users  sync.WaitGroup
}

// Open opens or creates the database in dir. Its memtables and block cache, index and
// filter blocks included, take about memoryBytes.
func Open(dir string, memoryBytes int64) (*Disk, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	options, release := newOptions(uint64(max(memoryBytes, minMemoryBytes)))
	db, err := grocksdb.OpenDb(options, dir)
	if err != nil {
		release()
		return nil, fmt.Errorf("open the local state in %s: %w", dir, err)
	}
	// Writes go to the log but are not synced: whatever a crash loses is replayed from Kafka.
	d := &Disk{
		db: db, family: db.GetDefaultColumnFamily(), release: release,
		read: grocksdb.NewDefaultReadOptions(), write: grocksdb.NewDefaultWriteOptions(),
	}
	if err := state.CheckLayout(d); err != nil {
		d.Close()
		return nil, fmt.Errorf("%s: %w", dir, err)
	}
	return d, nil
}

func newOptions(memoryBytes uint64) (*grocksdb.Options, func()) {
	cache := grocksdb.NewLRUCache(memoryBytes / 2)
	table := grocksdb.NewDefaultBlockBasedTableOptions()
	table.SetBlockCache(cache)
	table.SetFilterPolicy(grocksdb.NewBloomFilterFull(bloomBitsPerKey))
	table.SetCacheIndexAndFilterBlocks(true)
	table.SetCacheIndexAndFilterBlocksWithHighPriority(true)
	// Partitioned, so that a miss on an index or a filter reads kilobytes and not megabytes.
	table.SetIndexType(grocksdb.KTwoLevelIndexSearchIndexType)
	table.SetPartitionFilters(true)
	table.SetPinTopLevelIndexAndFilter(true)
	// Every read asks each file of level 0, and those are few and small.
	table.SetPinL0FilterAndIndexBlocksInCache(true)
	table.SetMetadataBlockSize(metadataBlockBytes)

	options := grocksdb.NewDefaultOptions()
	options.SetCreateIfMissing(true)
	options.SetBlockBasedTableFactory(table)
	// The upper levels are rewritten often and are small, so compressing them costs more than it saves.
	options.SetCompressionPerLevel([]grocksdb.CompressionType{grocksdb.NoCompression, grocksdb.NoCompression, grocksdb.LZ4Compression})
	options.SetLevel0FileNumCompactionTrigger(filesPerCompaction)
	options.CompactionReadaheadSize(readaheadBytes)
	options.SetAllowConcurrentMemtableWrites(false)
	options.SetWriteBufferSize(memoryBytes / 4)
	options.SetMaxWriteBufferNumber(2)
	options.SetMemTablePrefixBloomSizeRatio(0.05)
	options.SetMemtableWholeKeyFiltering(true)
	options.SetMaxOpenFiles(maxOpenFiles)
	options.SetKeepLogFileNum(keptInfoLogs)
	options.SetInfoLogLevel(grocksdb.WarnInfoLogLevel)
	options.SetStatsDumpPeriodSec(0)
	return options, func() {
		options.Destroy()
		cache.Destroy()
	}
}

var errClosed = errors.New("the local state is closed")

// use keeps the database open until users.Done.
func (d *Disk) use() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errClosed
	}
	d.users.Add(1)
	return nil
}

// Close waits for the calls and scans in progress, and closes the database.
func (d *Disk) Close() {
	d.mu.Lock()
	wasClosed := d.closed
	d.closed = true
	d.mu.Unlock()
	if wasClosed {
		return
	}
	d.users.Wait()
	d.family.Destroy()
	d.db.Close()
	d.read.Destroy()
	d.write.Destroy()
	d.release()
}

// Get implements state.Disk.
func (d *Disk) Get(keys [][]byte, found func(int, []byte)) error {
	if err := d.use(); err != nil {
		return err
	}
	defer d.users.Done()
	values, err := d.db.BatchedMultiGetCF(d.read, d.family, false, keys...)
	if err != nil {
		return err
	}
	defer values.Destroy()
	for i, value := range values {
		if value.Exists() {
			found(i, value.Data())
		}
	}
	return nil
}

// Write implements state.Disk.
func (d *Disk) Write(writes []state.Write) error {
	return d.apply(func(batch *grocksdb.WriteBatch) {
		for _, w := range writes {
			if w.Value == nil {
				batch.Delete(w.Key)
			} else {
				batch.Put(w.Key, w.Value)
			}
		}
	})
}

// DeleteRange implements state.Disk.
func (d *Disk) DeleteRange(from, to []byte) error {
	return d.apply(func(batch *grocksdb.WriteBatch) { batch.DeleteRange(from, to) })
}

func (d *Disk) apply(fill func(*grocksdb.WriteBatch)) error {
	if err := d.use(); err != nil {
		return err
	}
	defer d.users.Done()
	batch := grocksdb.NewWriteBatch()
	defer batch.Destroy()
	fill(batch)
	return d.db.Write(d.write, batch)
}

// Scan implements state.Disk.
func (d *Disk) Scan(from, to []byte) state.Snapshot {
	if err := d.use(); err != nil {
		return func(func(_, _ []byte) bool) error { return err }
	}
	options := grocksdb.NewDefaultReadOptions()
	options.SetIterateUpperBound(to)
	iterator := d.db.NewIterator(options)
	return func(visit func(key, value []byte) bool) error {
		defer d.users.Done()
		defer options.Destroy()
		defer iterator.Close()
		iterator.Seek(from)
		for iterator.Valid() && visit(iterator.KeySlice().Data(), iterator.ValueSlice().Data()) {
			iterator.Next()
		}
		return iterator.Err()
	}
}
