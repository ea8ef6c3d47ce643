export const PROVIDERS = ['anthropic', 'claude_cli'] as const;
export type ProviderName = (typeof PROVIDERS)[number];

export interface Agent {
  id: string;
  tenantId: string;
  createdBy: string | null;
  name: string;
  provider: ProviderName;
  model: string;
  systemPrompt: string;
  /** Null stands for the default tools. */
  tools: string[] | null;
  visibility: 'private' | 'tenant';
}
