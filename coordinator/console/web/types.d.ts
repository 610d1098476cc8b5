// The replies of the routes under api/, as overview.go and run.go write them.

interface Overview {
  version: string;
  serviceId: string;
  coordinators: Member[];
  workers: Member[];
  sources: Source[];
  queries: Query[];
  problems?: string[];
}

interface Member { address: string; state: string; zone?: string }

interface Source { name: string; table: boolean; topic: string; format: string; statement: string }

interface Query {
  id: string;
  statement: string;
  state: string;
  sources: string[];
  sink: string;
  rate: number;
  lag: number;
  drops?: Record<string, number>;
  errors?: string[];
  tasks: Task[];
}

interface Task { name: string; state: string; worker: string; standbys?: string[]; rate: number; lag: number; stateBytes: number }

interface RecordError { time: number; query: string; reason: string; message: string; place: string }

interface RunEvent { table?: ResultTable; rows?: Row[]; message?: string; warning?: string; error?: string; session?: Session }

interface ResultTable { title: string; columns: Column[]; push: boolean }

interface Column { name: string; type: string }

interface Row { cells: (string | null)[]; key?: string; deleted?: boolean }

interface Session { properties?: Record<string, string>; variables?: Record<string, string> }
