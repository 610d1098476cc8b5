// The replies of the routes under api/, as the Go files beside this folder write and describe them.

interface About {
  version: string;
  serviceId: string;
  user: string;
  role: string;
  keywords: string[];
  secretPattern: string;
  resultBytes: number;
  requestBytes: number;
}

interface Completions { prefix: string; words?: string[] }

interface Overview {
  time: number;
  coordinators: Member[];
  workers: Member[];
  sources: Source[];
  queries: Query[];
  problems?: string[];
}

interface Member { address: string; state: string; zone?: string }

interface Source { name: string; table: boolean; topic: string; format: string; columns: Column[]; statement: string; query: string }

interface Query {
  id: string;
  statement: string;
  state: string;
  sources: string[];
  sink: string;
  rate: number;
  lag: number;
  samples: Sample[];
  failures: string[];
  warnings: string[];
  errors: ErrorCount[];
  joinMisses: number;
  rebuild?: Rebuild;
  tasks: Task[];
}

interface Sample { time: number; rate: number; lag: number }

interface ErrorCount { reason: string; count: number; dropped: boolean; latest?: { time: number; message: string; place: string } }

interface Rebuild { text: string; read: number; left: number; failing: boolean }

interface Task { name: string; state: string; worker: string; standbys?: string[]; rate: number; lag: number; stateBytes: number }

interface MissedKey { tables: string; key: string; present: boolean }

interface RunEvent { next?: Progress; table?: ResultTable; rows?: Row[]; message?: string; warning?: string; session?: Session; end?: Ending }

interface Progress { done: number; total: number }

interface Ending extends Progress { stopped?: boolean; error?: string; line?: number; column?: number; inDoubt?: boolean }

interface ResultTable { title: string; columns: Column[]; kind: "pull" | "push" | "report"; changes?: boolean }

interface Column { name: Cell; type: string; key?: boolean }

interface Row { cells: (Cell | null)[]; key?: string; deleted?: boolean }

interface Cell { text: string; shown?: string; field?: string }

interface Session { properties?: Record<string, string>; variables?: Record<string, string> }
