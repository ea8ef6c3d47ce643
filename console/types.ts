/** The fields of the API's responses that the console reads. /openapi.json describes them all. */

export interface Page<Item> {
  data: Item[];
  next_cursor: string | null;
}

export interface User {
  /** Only in the response of `GET /v1/me`. */
  default_agent_id?: string | null;
  id: string;
  name: string;
  role: 'admin' | 'member';
  monthly_budget_usd: number | null;
  first_used_at: string | null;
}

export interface Agent {
  id: string;
  name: string;
  provider: string;
  model: string;
  system_prompt: string;
  tools: string[] | null;
  visibility: 'private' | 'tenant';
}

export interface Session {
  id: string;
  agent_id: string;
  title: string | null;
}

export interface Call {
  id: string;
  name: string;
  input: unknown;
}

export interface CallResult {
  text: string;
  is_error: boolean;
  diff?: string;
}

export interface SentFile {
  id: string;
  name: string;
}

export type Block =
  | { type: 'text' | 'provider' }
  | { type: 'note'; text: string }
  | { type: 'attachment'; name: string }
  | ({ type: 'tool_call' } & Call)
  | ({ type: 'tool_result'; call_id: string; sent?: SentFile } & CallResult);

export interface Message {
  run_id: string | null;
  role: 'user' | 'assistant' | 'tool';
  text: string;
  content: Block[];
  summary?: boolean;
}

export interface Question {
  id: string;
  call_id: string;
  text: string;
  choices: string[];
  approval: boolean;
}

export interface Run {
  id: string;
  session_id: string;
  status: string;
  stop_reason: string | null;
  error: { message: string } | null;
  finished_at: string | null;
}

export type RunEvent =
  | { type: 'run-started' | 'text-reset' }
  | { type: 'text-delta'; data: { text: string } }
  | { type: 'tool-call'; data: Call }
  | { type: 'tool-result'; data: CallResult & { id: string } }
  | { type: 'subagent-started'; data: { id: string; description: string } }
  | { type: 'subagent-tool-call'; data: Call & { subagent_id: string } }
  | { type: 'subagent-tool-result'; data: CallResult & { id: string } }
  | { type: 'subagent-finished'; data: { id: string; status: string; report: string } }
  | { type: 'file'; data: SentFile }
  | { type: 'question'; data: Question }
  | { type: 'notice'; data: { message: string } }
  | { type: 'run-finished'; data: Run };

export interface Usage {
  month: string;
  cost_usd: number;
  /** Only an admin gets the amounts. */
  quota: { state: 'ok' | 'near' | 'used_up'; resets_on: string; spent_usd?: number; limit_usd?: number };
  budget: { spent_usd: number; limit_usd: number | null };
  subscription?: {
    windows: { name: string; utilization: number | null; resets_at: string; extra_usage: boolean }[];
    api_equivalent_cost_usd: number;
  };
  data: { day: string; user_id: string; cost_usd: number }[];
}
