import type { Command } from 'commander';
import { HangoError } from '../../platform/errors.ts';
import type { ApiAgent, ApiClient } from '../support/api-client.ts';
import { table } from '../support/terminal.ts';
import { deleteCommand, type Options, type Output, requireChange, subcommand } from './subcommand.ts';

export function defineAgents(agents: Command): void {
  subcommand(agents, 'list', 'list the agents that you can use', async (api) => {
    const all = await api.list<ApiAgent>('/v1/agents');
    return { json: all, text: agentTable(all) };
  });

  const create = subcommand(agents, 'create <name>', 'create an agent; it needs --provider and --model', postAgent);
  const edit = subcommand(agents, 'edit <agent>', 'change an agent, given by name or id', patchAgent);
  for (const command of [create, edit]) {
    command
      .option('--provider <name>', 'anthropic, openai or claude_cli')
      .option('--model <name>', 'such as claude-sonnet-5-6')
      .option('--prompt <text>', 'the system prompt')
      .option('--tools <names>', 'with commas between; or default, or none')
      .option('--visibility <who>', 'private, or tenant for everyone')
      .option('--native-tools <names>', "on the subscription: Claude Code's own tools, or none")
      .option('--workspace <folder>', 'the full path where native tools work, or none')
      .option('--permissions <mode>', 'ask before a native tool changes something, or allow');
  }
  edit.option('--name <name>', 'a new name');

  deleteCommand(agents, 'delete <agent>', 'delete an agent; its conversations stay readable', async (api, _, agent) => {
    const { id, name } = await api.findAgent(agent);
    return { listPath: '/v1/agents', id, action: `delete the agent ${name}`, done: `Deleted ${name}.` };
  });
}

async function postAgent(api: ApiClient, options: Options, name: string): Promise<Output> {
  if (!options.provider || !options.model)
    throw new HangoError('invalid_request', 'Add --provider and --model, such as anthropic and claude-sonnet-5-6.');
  const created = await api.request<ApiAgent>('POST', '/v1/agents', agentFields({ ...options, name }));
  return { json: created, text: agentTable([created]) };
}

async function patchAgent(api: ApiClient, options: Options, nameOrId: string): Promise<Output> {
  const { id } = await api.findAgent(nameOrId);
  const edited = await api.request<ApiAgent>('PATCH', `/v1/agents/${id}`, requireChange(agentFields(options)));
  return { json: edited, text: agentTable([edited]) };
}

function agentFields({ prompt, tools, nativeTools, workspace, ...sameInApi }: Options): object {
  return {
    ...sameInApi,
    system_prompt: prompt,
    tools: tools === 'default' ? null : splitNames(tools),
    native_tools: splitNames(nativeTools),
    workspace: workspace === 'none' ? null : workspace,
  };
}

function splitNames(list: string | undefined): string[] | undefined {
  return list === 'none' ? [] : list?.split(/[\s,]+/).filter(Boolean);
}

function agentTable(agents: ApiAgent[]): string {
  const rows = agents.map(({ name, provider, model, visibility, id }) => [name, provider, model, visibility, id]);
  return table([['Name', 'Provider', 'Model', 'Visibility', 'Id'], ...rows]);
}
