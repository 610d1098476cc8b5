package session

import (
	"context"
	"time"

	pb "github.com/sluice-sql/sluice/proto/sluice/v1"
)

const moduleTimeout = 30 * time.Second

// Module fetches the code of a WebAssembly module from the coordinator in use.
func (c *Coordinators) Module(hash string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), moduleTimeout)
	defer cancel()
	response, err := pb.NewControlServiceClient(c.conn()).GetModule(ctx, &pb.GetModuleRequest{Hash: hash})
	return response.GetModule(), err
}
