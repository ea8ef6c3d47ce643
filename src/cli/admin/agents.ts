import type { Command } from 'commander';
import { HangoError } from '../../platform/errors.ts';
import type { ApiAgent } from '../support/api-client.ts';
import {
  type Connect,
  changes,
  confirm,
  type Output,
  type Removal,
  removal,
  show,
  subcommand,
} from '../support/subcommand.ts';
import { table } from '../support/terminal.ts';

type Field =
  'name' | 'provider' | 'model' | 'prompt' | 'tools' | 'visibility' | 'nativeTools' | 'workspace' | 'permissions';
type AgentOptions = Output & Partial<Record<Field, string>>;

export function define(agents: Command, connect: Connect): void {
  subcommand(agents, 'list', 'list the agents that you can use').action(async (options: Output) => {
    const all = await connect().list<ApiAgent>('/v1/agents');
    await show(options, all, tableOf(all));
  });

  withFields(subcommand(agents, 'create <name>', 'create an agent; it needs --provider and --model')).action(
    async (name: string, options: AgentOptions) => {
      if (!options.provider || !options.model)
        throw new HangoError('invalid_request', 'Add --provider and --model, such as anthropic and claude-sonnet-5-6.');
      const created = await connect().request<ApiAgent>('POST', '/v1/agents', fieldsOf({ ...options, name }));
      await show(options, created, tableOf([created]));
    },
  );

  withFields(subcommand(agents, 'edit <agent>', 'change an agent, given by name or id'))
    .option('--name <name>', 'a new name')
    .action(async (agent: string, options: AgentOptions) => {
      const api = connect();
      const { id } = await api.findAgent(agent);
      const edited = await api.request<ApiAgent>('PATCH', `/v1/agents/${id}`, changes(fieldsOf(options)));
      await show(options, edited, tableOf([edited]));
    });

  removal(agents, 'delete <agent>', 'delete an agent; its conversations stay readable').action(
    async (agent: string, options: Removal) => {
      const api = connect();
      const { id, name } = await api.findAgent(agent);
      await confirm(options, `delete the agent ${name}`);
      await api.request('DELETE', `/v1/agents/${id}`);
      await show(options, { id, deleted: true }, `Deleted ${name}.`);
    },
  );
}

function withFields(command: Command): Command {
  return command
    .option('--provider <name>', 'anthropic, openai or claude_cli')
    .option('--model <name>', 'such as claude-sonnet-5-6')
    .option('--prompt <text>', 'the system prompt')
    .option('--tools <names>', 'with commas between; or default, or none')
    .option('--visibility <who>', 'private, or tenant for everyone')
    .option('--native-tools <names>', "on the subscription: Claude Code's own tools, or none")
    .option('--workspace <folder>', 'the full path where native tools work, or none')
    .option('--permissions <mode>', 'ask before a native tool changes something, or allow');
}

function fieldsOf(options: AgentOptions): object {
  const { name, provider, model, visibility, permissions, prompt, tools, nativeTools, workspace } = options;
  return {
    name,
    provider,
    model,
    visibility,
    permissions,
    system_prompt: prompt,
    tools: tools === 'default' ? null : namesIn(tools),
    native_tools: namesIn(nativeTools),
    workspace: workspace === 'none' ? null : workspace,
  };
}

function namesIn(list: string | undefined): string[] | undefined {
  return list === 'none' ? [] : list?.split(/[\s,]+/).filter(Boolean);
}

function tableOf(agents: ApiAgent[]): string {
  const rows = agents.map(({ name, provider, model, visibility, id }) => [name, provider, model, visibility, id]);
  return table([['Name', 'Provider', 'Model', 'Visibility', 'Id'], ...rows]);
}
