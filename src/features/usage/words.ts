import { translations } from '../../platform/languages.ts';

export const wordsIn = translations({
  en: {
    menu: 'Spending this month',
    spent: (amount: string, limit: string | null): string =>
      `You have used ${amount}${limit ? ` of ${limit}` : ''} this month.`,
    householdSpent: (amount: string, limit: string): string => `The household has used ${amount} of ${limit}.`,
    householdNear: "The household's budget for this month is nearly used up.",
    householdUsedUp: "The household's budget for this month is used up.",
    resets: (day: string): string => `The count starts again on ${day}.`,
  },
  vi: {
    menu: 'Chi phí tháng này',
    spent: (amount, limit) => `Tháng này bạn đã dùng ${amount}${limit ? ` trên ${limit}` : ''}.`,
    householdSpent: (amount, limit) => `Cả nhà đã dùng ${amount} trên ${limit}.`,
    householdNear: 'Ngân sách tháng này của cả nhà sắp hết.',
    householdUsedUp: 'Ngân sách tháng này của cả nhà đã hết.',
    resets: (day) => `Sẽ tính lại từ ngày ${day}.`,
  },
});
