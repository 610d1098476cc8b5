package kafka

import "github.com/twmb/franz-go/pkg/kgo"

// NewProducerOfProtocol can be told to use the older protocol of transactions on a broker that has both.
var NewProducerOfProtocol = newProducer

// DialWith has a producer that is not committing make its connections anew, through dial.
func (p *Producer) DialWith(dial dialFunc) {
	r := p.router
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, client := range r.clients {
		client.Close()
	}
	clear(r.clients)
	r.options = append(r.options, kgo.Dialer(dial))
}
