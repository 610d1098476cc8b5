package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"sync"
)

func Loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// portsGiven keeps the port of a node that is down from going to another.
var portsGiven sync.Map

// FreePorts returns the first of n in a row. They are below those that the system hands
// out, so that no connection takes one while its process restarts. SLUICE_TEST_PORTS=FIRST-LAST gives another range.
func FreePorts(n int) int {
	least, most := 10_000, 17_000
	_, _ = fmt.Sscanf(os.Getenv("SLUICE_TEST_PORTS"), "%d-%d", &least, &most)
search:
	for {
		first := least + rand.IntN(most-least-n)
		for port := first; port < first+n; port++ {
			if _, given := portsGiven.LoadOrStore(port, true); given {
				continue search
			}
			listener, err := net.Listen("tcp", Loopback(port))
			if err != nil {
				continue search
			}
			listener.Close()
		}
		return first
	}
}
