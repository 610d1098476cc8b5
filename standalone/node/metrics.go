package node

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sluice-sql/sluice/internal/base/version"
	"github.com/sluice-sql/sluice/internal/node/metrics"
)

var infoMetric = metrics.New("info", "Always 1.", "version", "service_id")

func (n *Node) metricsHandler(config Config) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		metrics.Collector(func(s metrics.Scrape) {
			s.Set(infoMetric, 1, version.Number, config.ServiceID)
			if n.Coordinator != nil {
				n.Coordinator.Collect(s)
			}
			if n.Worker != nil {
				n.Worker.Collect(s)
			}
		}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
	})
}
