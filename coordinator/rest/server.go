package rest

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	health "google.golang.org/grpc/health/grpc_health_v1"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

// dialectVersion is the release of ksqlDB whose API this is. Tools choose their features by it.
const dialectVersion = "8.0.0"

func (s *server) info(r *http.Request) (any, error) {
	info, err := s.admin.GetServerInfo(r.Context(), &pb.GetServerInfoRequest{})
	if err != nil {
		return nil, err
	}
	state := "RUNNING"
	if info.KafkaClusterId == "" {
		state = "DEGRADED"
	}
	return object{"KsqlServerInfo", object{
		"version", dialectVersion, "kafkaClusterId", info.KafkaClusterId, "ksqlServiceId", info.ServiceId, "serverStatus", state, "sluiceVersion", info.Version,
	}}, nil
}

func (s *server) metadata(r *http.Request) (any, error) {
	id, err := s.metadataID(r)
	return object{"version", dialectVersion, "clusterId", id}, err
}

func (s *server) metadataID(r *http.Request) (any, error) {
	info, err := s.admin.GetServerInfo(r.Context(), &pb.GetServerInfoRequest{})
	clusters := object{"kafka-cluster", info.GetKafkaClusterId(), "ksql-cluster", info.GetServiceId()}
	return object{"scope", object{"path", none{}, "clusters", clusters}, "id", ""}, err
}

func (s *server) healthcheck(r *http.Request) (any, error) {
	healthy := map[string]bool{}
	for _, part := range []string{"metastore", "kafka"} {
		check, err := s.health.Check(r.Context(), &health.HealthCheckRequest{Service: part})
		if err != nil {
			return nil, err
		}
		healthy[part] = check.Status == health.HealthCheckResponse_SERVING
	}
	// Statements can run whenever the metastore is healthy.
	metastore := object{"isHealthy", healthy["metastore"]}
	details := object{"metastore", metastore, "kafka", object{"isHealthy", healthy["kafka"]}, "commandRunner", metastore}
	return object{"isHealthy", healthy["metastore"] && healthy["kafka"], "details", details, "serverState", "READY"}, nil
}

func (s *server) statuses(r *http.Request) (any, error) {
	history, err := s.admin.ListChanges(r.Context(), &pb.ListChangesRequest{})
	statuses := map[string]string{}
	for _, change := range history.GetChanges() {
		statuses[change.Command.Id] = "SUCCESS"
	}
	return object{"commandStatuses", statuses}, err
}

func (s *server) status(r *http.Request) (any, error) {
	history, err := s.admin.ListChanges(r.Context(), &pb.ListChangesRequest{})
	if err != nil {
		return nil, err
	}
	bare := strings.NewReplacer("`", "").Replace
	for _, change := range slices.Backward(history.Changes) {
		if bare(change.Command.Id) == bare(r.PathValue("id")) {
			return commandStatus(change.Message, change.QueryId), nil
		}
	}
	return nil, failf(codeNotFound, "no recent command has the id %q", r.PathValue("id"))
}

type hostStatus struct {
	Alive      bool                       `json:"hostAlive"`
	LastUpdate int64                      `json:"lastStatusUpdateMs"`
	Queries    map[string]*hostPartitions `json:"activeStandbyPerQuery"`
	Lags       struct {
		Stores     map[string]*storeLags `json:"stateStoreLags"`
		UpdateTime int64                 `json:"updateTimeMs"`
	} `json:"hostStoreLags"`
}

type hostPartitions struct {
	ActiveStores      []string `json:"activeStores"`
	ActivePartitions  []object `json:"activePartitions"`
	StandbyStores     []string `json:"standByStores"`
	StandbyPartitions []object `json:"standByPartitions"`
}

type storeLags struct {
	Partitions map[int32]object `json:"lagByPartition"`
	Size       int              `json:"size"`
}

// clusterStatus shows workers as hosts, and the fragments of a query as its stores.
func (s *server) clusterStatus(r *http.Request) (any, error) {
	cluster, err := s.admin.GetClusterStatus(r.Context(), &pb.GetClusterStatusRequest{Tasks: true})
	hosts := map[string]*hostStatus{}
	for _, worker := range cluster.GetWorkers() {
		alive := worker.State == pb.WorkerStatus_STATE_LIVE || worker.State == pb.WorkerStatus_STATE_DRAINING
		if hosts[worker.Address] == nil || alive {
			host := &hostStatus{Alive: alive, LastUpdate: worker.LastReport.AsTime().UnixMilli(), Queries: map[string]*hostPartitions{}}
			host.Lags.Stores, host.Lags.UpdateTime = map[string]*storeLags{}, host.LastUpdate
			hosts[worker.Address] = host
		}
	}
	for _, query := range cluster.GetQueries() {
		for _, task := range query.Tasks {
			store := fmt.Sprint("fragment-", task.Task.Fragment)
			if host := hosts[task.Worker]; host != nil {
				held := host.partitionsOf(query.Id)
				held.ActiveStores, held.ActivePartitions = withTask(held.ActiveStores, held.ActivePartitions, store, task)
				host.addLag(query.Id+"#"+store, task)
			}
			for _, standby := range task.Standbys {
				if host := hosts[standby]; host != nil {
					held := host.partitionsOf(query.Id)
					held.StandbyStores, held.StandbyPartitions = withTask(held.StandbyStores, held.StandbyPartitions, store, task)
				}
			}
		}
	}
	return object{"clusterStatus", hosts}, err
}

func (h *hostStatus) partitionsOf(query string) *hostPartitions {
	if h.Queries[query] == nil {
		h.Queries[query] = &hostPartitions{[]string{}, []object{}, []string{}, []object{}}
	}
	return h.Queries[query]
}

func withTask(stores []string, partitions []object, store string, task *pb.TaskStatus) ([]string, []object) {
	for _, at := range task.Report.GetPositions() {
		partitions = append(partitions, object{"topic", at.Topic, "partition", at.Partition})
	}
	return slices.Compact(append(stores, store)), partitions
}

func (h *hostStatus) addLag(store string, task *pb.TaskStatus) {
	if h.Lags.Stores[store] == nil {
		h.Lags.Stores[store] = &storeLags{Partitions: map[int32]object{}}
	}
	position, lag, lags := int64(0), task.Report.GetLag(), h.Lags.Stores[store]
	for _, at := range task.Report.GetPositions() {
		position += at.Offset
	}
	lags.Partitions[task.Task.Partition] = object{"currentOffsetPosition", position, "endOffsetPosition", position + lag, "offsetLag", lag}
	lags.Size = len(lags.Partitions)
}
