package worker

import (
	"io/fs"
	"path/filepath"

	"github.com/sluice-sql/sluice/internal/node/metrics"
)

var (
	diskMetric        = metrics.New("state_disk_bytes", "The size of the files of the worker's state.")
	cacheMetric       = metrics.New("cache_bytes", "State that is held in memory.")
	cacheBudgetMetric = metrics.New("cache_budget_bytes", "The memory that state may take.")
	cacheMissesMetric = metrics.New("cache_misses_total", "Keys that tasks have looked for on the disk.")
)

// Collect gives the worker's metrics.
func (w *Worker) Collect(s metrics.Scrape) {
	w.runtime.Collect(s)
	s.Set(diskMetric, w.diskBytes())
	s.Set(cacheMetric, w.db.Used())
	s.Set(cacheBudgetMetric, w.db.Budget())
	s.Set(cacheMissesMetric, w.db.Misses())
	if inc := w.current.Load(); inc != nil {
		inc.Collect(s)
	}
}

// diskBytes passes over the files that compaction removes meanwhile.
func (w *Worker) diskBytes() (total int64) {
	if w.cfg.DataDir == "" {
		return 0
	}
	_ = filepath.Walk(w.cfg.DataDir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			total += info.Size()
		}
		return nil
	})
	return total
}
